// Written by saferoot. It hands opencode's tool calls to `saferoot hook opencode`, and holds no policy of its own.

import { execFile } from "node:child_process"

const SETTINGS = null
const ADVICE = "Ask the user to run `saferoot doctor`."

function runHook(payload) {
  const [program, ...words] = SETTINGS.hook
  return new Promise((resolve, reject) => {
    const options = { timeout: SETTINGS.timeout, maxBuffer: Infinity }
    const child = execFile(program, words, options, (error, stdout) => (error && !stdout ? reject(error) : resolve(stdout)))
    // A hook that ends early is reported above.
    child.stdin.on("error", () => {})
    child.stdin.end(JSON.stringify(payload, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)))
  })
}

export const Saferoot = async ({ client, directory }) => {
  // A sub-agent's work belongs to the session that started it.
  const parents = new Map()
  const topOf = (session) => (parents.has(session) ? topOf(parents.get(session)) : session)
  let formats = false

  async function ask(event, call, fields = {}) {
    const named = { session_id: topOf(call.sessionID), tool_name: call.tool, tool_use_id: call.callID }
    return JSON.parse((await runHook({ hook_event_name: event, cwd: directory, ...named, ...fields })) || "{}")
  }

  // A tool of an MCP server has `content` where the others have `output`.
  async function finish(call, result) {
    const key = "output" in result ? "output" : "content"
    const asText = (text) => (key === "output" ? text : [{ type: "text", text }])
    try {
      const extra = { exit: result.metadata?.exit }
      const reply = await ask("tool.execute.after", call, { tool_input: call.args, tool_response: result[key], extra })
      result[key] = reply.masked ?? result[key]
      if (reply.footer) result[key] = result[key].concat(asText(`\n${reply.footer}`))
    } catch (error) {
      result[key] = asText(`[saferoot] The tool ran, but its result could not be checked: ${error.message}. ${ADVICE}`)
    }
  }

  async function endTurn(sessionID) {
    const { notice } = await ask("session.idle", { sessionID }).catch((error) => ({
      notice: `[saferoot] This turn could not be checked: ${error.message}`,
    }))
    if (notice) await client.tui.showToast({ body: { message: notice, variant: "warning", duration: 15000 } })
  }

  return {
    config: async (config) => {
      formats = Boolean(config.formatter)
      // Only these two read the start-up file that confines them.
      if (SETTINGS.variables && !/(^|\/)(ba|z)sh$/.test(config.shell ?? process.env.SHELL ?? "")) config.shell = "bash"
    },
    "tool.execute.before": async (call, { args }) => {

      const reply = await ask("tool.execute.before", call, { tool_input: args, extra: { formats } }).catch((error) => ({
        reason: `[saferoot] BLOCKED, since the call could not be checked: ${error.message}. ${ADVICE}`,
      }))
      if (reply.reason) throw new Error(reply.reason)
    },
    "shell.env": async ({ sessionID, callID }, { env }) => {
      if (SETTINGS.variables && callID) Object.assign(env, SETTINGS.variables, { SAFEROOT_SESSION: topOf(sessionID) })
    },
    "tool.execute.after": finish,
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {}
      if (type === "session.created" && info.parentID) parents.set(info.id, info.parentID)
      if (type === "session.idle" && !parents.has(sessionID)) await endTurn(sessionID)
      // No hook follows a tool that fails.
      if (part?.state?.status === "error" && SETTINGS.tools.includes(part.tool) && !part.state.error.includes("[saferoot]")) {
        await finish({ ...part, args: part.state.input }, { output: "" })
      }
    },
  }
}
