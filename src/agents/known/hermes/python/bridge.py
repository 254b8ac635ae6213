"""One of Hermes' tool calls, and the questions that saferoot is asked about it."""

import json
import os
import subprocess
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from . import host

Json = dict[str, Any]
NextCall = Callable[[Json], str]

ADVICE = "Ask the user to run `saferoot doctor`."

# A sub-agent's work belongs to the session that started it.
parent_sessions: dict[str, str] = {}
start_folders: dict[str, str] = {}
# The call that is running. A script's own tool calls carry no session, and belong to that one's.
running: ContextVar["Call | None"] = ContextVar("saferoot_running", default=None)


def blocked(error: Exception) -> str:
    return f"[saferoot] BLOCKED, since the call could not be checked: {error}. {ADVICE}"


def as_error(message: str) -> str:
    return json.dumps({"error": message}, ensure_ascii=False)


def with_footer(result: str, footers: list[str]) -> str:
    footer = "\n".join(filter(None, footers))
    if not footer:
        return result
    try:
        return json.dumps({**json.loads(result), "footer": footer}, ensure_ascii=False)
    except (TypeError, ValueError):
        return f"{result}\n{footer}"


def own_folder(home: Path) -> Path:
    """A profile with an install of its own goes by that."""
    folder = home / "plugins" / "saferoot"
    return folder if (folder / "settings.json").is_file() else Path(__file__).parent


class Call:
    def __init__(self, given: Json) -> None:
        self.tool: str | None = given.get("tool_name")
        self.args: Json = given.get("args") or {}
        self.id = uuid.uuid4().hex
        task, outer = given.get("task_id") or "default", running.get()
        session = given.get("session_id") or (outer.session if outer else task)
        self.session: str = parent_sessions.get(session, session)
        self.home = host.profile_home()
        self.backend, self.folder = host.backend(task), host.working_folder(task)
        self.start = start_folders.setdefault(self.session, host.start_folder(task))
        self.settings = json.loads((own_folder(self.home) / "settings.json").read_text(encoding="utf-8"))
        # What saferoot has said of the call, and of each step that it took for Hermes.
        self.admission: Json = {}
        self.steps: list[Json] = []

    def ask(self, event: str, **extra: object) -> Json:
        payload = {
            "hook_event_name": event,
            "tool_name": self.tool,
            "tool_input": self.args,
            "tool_use_id": self.id,
            "session_id": self.session,
            "cwd": self.folder,
            "extra": {"backend": self.backend, "start": self.start, **extra},
        }
        done = subprocess.run(
            [*self.settings["command"], "hook", "hermes", *self.settings.get("options", [])],
            input=json.dumps(payload, default=str, ensure_ascii=False).encode(errors="replace"),
            env={**os.environ, "HERMES_HOME": str(self.home)},
            capture_output=True,
            timeout=self.settings["timeout"],
            check=False,
        )
        if done.returncode != 0:
            raise RuntimeError(done.stderr.decode(errors="replace").strip() or f"it exited with {done.returncode}")
        return dict(json.loads(done.stdout))

    def run(self, next_call: NextCall) -> str:
        """Lets Hermes do its own work."""
        token = running.set(self)
        try:
            return next_call(self.args)
        finally:
            running.reset(token)

    def finish(self, event: str, result: str, **extra: object) -> str:
        """The result as the model may see it, with its footers."""
        footers = [step.get("footer", "") for step in self.steps]
        try:
            reply = self.ask(event, result=result, **extra)
        except Exception as error:
            cause = f"[saferoot] The tool ran, but its result could not be checked, so it is withheld: {error}."
            return with_footer(as_error(f"{cause} {ADVICE}"), footers)
        return with_footer(reply.get("masked") or result, [*footers, reply.get("footer") or ""])
