"""Adds saferoot to Hermes' own checks of its file and terminal calls. It holds no policy of its own.

Hermes runs a tool when a plugin raises, so every failure here is turned into a refusal.
"""

import json
from functools import partial
from typing import Any

from . import commands, files, host
from .bridge import Call, Json, NextCall, as_error, blocked, parent_sessions

SILENT = "[SILENT]"
HERMES_FOOTER = "⚠️ File-mutation verifier"

DOTENV_PATH = {"type": "string", "description": "A dotenv file, such as .env.local"}
ENV_TOOLS: list[Json] = [
    {
        "name": "env_keys",
        "description": "List a dotenv file's keys, without values: which are empty, "
        "and which of the example file's are missing.",
        "parameters": {"type": "object", "properties": {"path": DOTENV_PATH}, "required": ["path"]},
    },
    {
        "name": "set_env",
        "description": "Set or unset one key of a dotenv file without reading it. Give value, generate or unset.",
        "parameters": {
            "type": "object",
            "properties": {
                "path": DOTENV_PATH,
                "key": {"type": "string"},
                "value": {"type": "string"},
                "generate": {"type": "integer", "description": "Set it to this many random bytes, in hex, unseen"},
                "unset": {"type": "boolean"},
            },
            "required": ["path", "key"],
        },
    },
]


def env_tool(name: str, args: Json, **given: Any) -> str:
    try:
        reply = Call({**given, "tool_name": name, "args": args}).ask("plugin_env_tool")
    except Exception as error:
        return as_error(blocked(error))
    return json.dumps(reply["result"], ensure_ascii=False)


def before_tool(**given: Any) -> Json | None:
    """Only this hook can ask the user."""
    try:
        return commands.question(Call(given)) if given.get("tool_name") in commands.TOOLS else None
    except Exception as error:
        return {"action": "block", "message": blocked(error)}


def around_tool(next_call: NextCall, **given: Any) -> str:
    try:
        call = Call(given)
        if call.tool in commands.TOOLS:
            return commands.run(call, next_call)
        if call.tool in files.TOOLS:
            return files.run(call, next_call)
        if call.backend == "local" and (refusal := call.ask("plugin_other_tool")["block"]):
            return as_error(refusal)
    except Exception as error:
        return as_error(blocked(error))
    return call.finish("plugin_result", call.run(next_call))


def adopt(parent_session_id: str | None = None, child_session_id: str | None = None, **_: Any) -> None:
    if parent_session_id and child_session_id:
        parent_sessions[child_session_id] = parent_sessions.get(parent_session_id, parent_session_id)


def before_turn(user_message: object = None, **given: Any) -> Json | None:
    """Labels the turn, and tells the model what the user has taken back."""
    if given.get("session_id") in parent_sessions:
        return None
    try:
        context = Call(given).ask("plugin_turn_start", prompt=user_message)["context"]
    except Exception:
        # The first tool call meets the same failure, and reports it.
        return None
    return {"context": context} if context else None


def after_turn(response_text: str = "", **given: Any) -> str | None:
    if given.get("session_id") in parent_sessions:
        return None
    try:
        footer = Call(given).ask("plugin_turn_end")["footer"]
    except Exception as error:
        footer = f"[saferoot] This turn could not be checked: {error}"
    own_words = response_text.partition(HERMES_FOOTER)[0].strip()
    if own_words.startswith(SILENT) or own_words.endswith(SILENT):
        return own_words
    return f"{response_text.rstrip()}\n\n{footer}" if footer else None


def examine(path: str) -> str:
    """For `saferoot doctor`: finds all that the plugin needs of Hermes, and gives the result of reading `path`."""
    call = Call({"tool_name": "read_file", "args": {"path": path}})
    host.is_yolo()
    host.write_refusal(path, "Delete")
    if call.settings["confine"]:
        commands.attach_to_terminal()
        commands.attach_to_code()
    return files.run(call, lambda _: "{}")


def register(ctx: Any) -> None:
    ctx.register_hook("pre_tool_call", before_tool)
    ctx.register_middleware("tool_execution", around_tool)
    ctx.register_hook("subagent_start", adopt)
    ctx.register_hook("pre_llm_call", before_turn)
    ctx.register_hook("transform_llm_output", after_turn)
    for schema in ENV_TOOLS:
        ctx.register_tool(name=schema["name"], toolset="file", schema=schema, handler=partial(env_tool, schema["name"]))
