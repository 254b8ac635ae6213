"""Hands Hermes' file and terminal calls to saferoot. It holds no policy of its own.

Hermes runs a tool when a plugin raises, so every failure here is turned into a refusal.
"""

import json
import subprocess
import uuid
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FILE_TOOLS = frozenset({"read_file", "write_file", "patch", "search_files"})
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


def blocked(error: Exception) -> str:
    return f"[saferoot] BLOCKED, since the call could not be checked: {error}. Ask the user to run `saferoot doctor`."


def withheld(error: Exception) -> str:
    advice = "Ask the user to run `saferoot doctor`."
    message = f"[saferoot] The tool ran, but its result could not be checked, so it is withheld: {error}. {advice}"
    return json.dumps({"error": message}, ensure_ascii=False)


def with_footer(result: str, footer: str) -> str:
    try:
        return json.dumps({**json.loads(result), "footer": footer}, ensure_ascii=False)
    except (TypeError, ValueError):
        return f"{result}\n{footer}"


def hermes_would_ask(command: str) -> bool:
    """Whether Hermes will put this command to someone itself. In doubt, saferoot asks."""
    approval = import_module("tools.approval")
    try:
        is_dangerous, key, _ = approval.detect_dangerous_command(command)
        is_attended = approval._is_interactive_cli() or approval._is_gateway_approval_context()
        return bool(is_dangerous and is_attended and not approval.is_approved(approval.get_current_session_key(), key))
    except Exception:
        return False


class Bridge:
    def __init__(self) -> None:
        # Calls made from execute_code carry no session, and belong to the latest one.
        self.session = ""

    def ask(self, event: str, call: Json, **extra: object) -> Json:
        settings = json.loads(Path(__file__).with_name("settings.json").read_text(encoding="utf-8"))
        file_tools = import_module("tools.file_tools")
        task = call.get("task_id") or "default"
        self.session = call.get("session_id") or self.session
        payload = {
            "hook_event_name": event,
            "tool_name": call.get("tool_name"),
            "tool_input": call.get("args"),
            "tool_use_id": call.get("tool_use_id"),
            "session_id": self.session,
            "cwd": str(file_tools._resolve_base_dir(task)),
            "extra": {"backend": file_tools._terminal_env_type_for_task(task), "confine": settings["confine"], **extra},
        }
        done = subprocess.run(
            [*settings["command"], "hook", "hermes"],
            input=json.dumps(payload, default=str, ensure_ascii=False).encode(errors="replace"),
            capture_output=True,
            timeout=settings["timeout"],
            check=False,
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr.decode(errors="replace").strip() or f"it exited with {done.returncode}")
        return dict(json.loads(done.stdout))

    def judge_command(self, call: Json, stage: str) -> Json:
        approval = import_module("tools.approval")
        is_yolo = bool(getattr(approval, "_YOLO_MODE_FROZEN", False) or approval.is_current_session_yolo_enabled())
        return self.ask("plugin_command", call, yolo=is_yolo, stage=stage)

    def run_command(self, next_call: Callable[[Json], str], call: Json) -> str:
        call = {**call, "tool_use_id": uuid.uuid4().hex}
        # Judged again, since another plugin may have answered the hook or changed the arguments.
        reply = self.judge_command(call, "run")
        if "block" in reply:
            return json.dumps({"error": reply["block"]}, ensure_ascii=False)
        result = "{}"
        try:
            result = next_call({**call["args"], "command": reply["command"]})
        finally:
            try:
                done = self.ask("plugin_command_done", call, result=result)
            except Exception as error:
                footer = "[saferoot] NOT VERIFIED: what the command changed could not be checked"
                done = {"masked": withheld(error), "footer": footer}
        result = done["masked"] or result
        return with_footer(result, done["footer"]) if done["footer"] else result

    def masked(self, result: str, call: Json) -> str:
        try:
            return self.ask("plugin_result", call, result=result)["masked"] or result
        except Exception as error:
            return withheld(error)

    def env_tool(self, name: str, args: Json, **call: Any) -> str:
        try:
            result = self.ask("plugin_env_tool", {**call, "tool_name": name, "args": args})["result"]
        except Exception as error:
            result = {"error": blocked(error)}
        return json.dumps(result, ensure_ascii=False)

    def before_tool(self, **call: Any) -> Json | None:
        """Only this hook can ask the user."""
        if call.get("tool_name") != "terminal":
            return None
        try:
            reply = self.judge_command(call, "ask")
            if "block" in reply:
                return {"action": "block", "message": reply["block"]}
            if "ask" in reply and (reply["needs_person"] or not hermes_would_ask(reply["command"])):
                return {"action": "approve", "message": reply["ask"], "rule_key": reply["key"]}
        except Exception as error:
            return {"action": "block", "message": blocked(error)}
        return None

    def around_tool(self, next_call: Callable[[Json], str], **call: Any) -> str:
        name = call.get("tool_name")
        if name != "terminal" and name not in FILE_TOOLS:
            return self.masked(next_call(call["args"]), call)
        try:
            if name == "terminal":
                return self.run_command(next_call, call)
            reply = self.ask("plugin_file_tool", call)
            if "result" in reply:
                return json.dumps(reply["result"], ensure_ascii=False)
            result = next_call(reply["args"])
            if reply.get("filter"):
                return json.dumps(self.ask("plugin_search_result", call, result=result)["result"], ensure_ascii=False)
        except Exception as error:
            return json.dumps({"error": blocked(error)}, ensure_ascii=False)
        return self.masked(result, call)

    def after_turn(self, response_text: str = "", **call: Any) -> str | None:
        try:
            footer = self.ask("plugin_turn_end", call)["footer"]
        except Exception as error:
            footer = f"[saferoot] This turn could not be checked: {error}"
        own_words = response_text.partition(HERMES_FOOTER)[0].strip()
        if own_words.startswith(SILENT) or own_words.endswith(SILENT):
            return own_words
        return f"{response_text.rstrip()}\n\n{footer}" if footer else None


def register(ctx: Any) -> None:
    bridge = Bridge()
    ctx.register_hook("pre_tool_call", bridge.before_tool)
    ctx.register_middleware("tool_execution", bridge.around_tool)
    ctx.register_hook("transform_llm_output", bridge.after_turn)
    for schema in ENV_TOOLS:
        handler = partial(bridge.env_tool, schema["name"])
        ctx.register_tool(name=schema["name"], toolset="file", schema=schema, handler=handler)
