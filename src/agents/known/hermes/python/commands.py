"""`terminal`, `execute_code` and what `process` types.

Hermes' own checks see a command as the model wrote it. It is confined only where Hermes starts it.
"""

import hashlib
import os
import shlex
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from . import host
from .bridge import Call, Json, NextCall, as_error, running

TOOLS = frozenset({"terminal", "execute_code", "process", "process_manage"})
UNCONFINED = "[saferoot] NOT CONFINED: this version of Hermes starts commands in a way that the plugin does not know."

Original = Callable[..., Any]


def judge(call: Call, stage: str) -> Json:
    return call.ask("plugin_command", yolo=host.is_yolo(), stage=stage)


def question(call: Call) -> Json | None:
    reply = judge(call, "ask")
    if "block" in reply:
        return {"action": "block", "message": reply["block"]}
    if "ask" not in reply:
        return None
    if call.tool == "terminal" and not reply["needs_person"] and host.would_ask(reply["command"]):
        return None
    return {"action": "approve", "message": reply["ask"], "rule_key": reply["key"]}


def run(call: Call, next_call: NextCall) -> str:
    if call.settings["confine"] and call.tool == "terminal":
        attach_to_terminal()
    if call.settings["confine"] and call.tool == "execute_code":
        attach_to_code()
    # Judged again, since another plugin may have answered the hook or changed the arguments.
    call.admission = judge(call, "run")
    if "block" in call.admission:
        return as_error(call.admission["block"])
    result = "{}"
    try:
        result = call.run(next_call)
    finally:
        for step in call.steps:
            if "launcher" in step:
                Path(step["launcher"]).unlink(missing_ok=True)
        has_run = '"exit_code": 0' in result or '"status": "success"' in result
        # saferoot itself notices a command in the foreground.
        is_unwatched = call.tool != "terminal" or call.args.get("background")
        if "enter" in call.admission and has_run and is_unwatched and not call.steps:
            call.steps.append({"footer": UNCONFINED})
        result = call.finish("plugin_command_done", result)
    return result


def confined_call(tool: str) -> Call | None:
    call = running.get()
    if call is None or call.tool != tool or "enter" not in call.admission:
        return None
    call.steps.append({})
    return call


def in_foreground(original: Original, environment: Any, command: str, *more: Any, **named: Any) -> Any:
    if call := confined_call("terminal"):
        command = f"saferoot_script={shlex.quote(command)}; {call.admission['line']}"
    return original(environment, command, *more, **named)


def in_background(original: Original, registry: Any, command: str, *more: Any, **named: Any) -> Any:
    call = confined_call("terminal")
    if call is None:
        return original(registry, command, *more, **named)
    process = original(registry, shlex.join(["exec", *call.admission["enter"], "--", command]), *more, **named)
    # Hermes lists it, and masks its output, by this.
    process.command = command
    return process


def code_interpreter(original: Original, *args: Any, **named: Any) -> Any:
    """A program that starts Hermes' choice of Python confined, in reach of its script and of Hermes' tools."""
    python, call = original(*args, **named), confined_call("execute_code")
    if call is None:
        return python
    # A worker's answers state their length, which a mask would change. The result is masked as a whole.
    needs = '--masked-later --writable "${1%/*}" --writable "$HERMES_RPC_SOCKET"'
    handle, launcher = tempfile.mkstemp(dir=call.admission["records"])
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(f'#!/bin/sh\nexec {shlex.join(call.admission["enter"])} {needs} -- {shlex.quote(python)} "$@"\n')
    os.chmod(launcher, 0o700)
    if call.admission["opens_paths"]:
        call.steps.append({"launcher": launcher})
        return launcher
    # Later versions keep a worker, with its variables, for each path.
    lasting = Path(launcher).with_name(hashlib.sha256(f"{call.session}\n{python}".encode()).hexdigest()[:24] + ".sh")
    os.replace(launcher, lasting)
    return str(lasting)


@cache
def attach_to_terminal() -> None:
    host.surround(host.find(("tools.environments.local",), "LocalEnvironment"), "_wrap_command", in_foreground)
    host.surround(host.find(("tools.process_registry",), "ProcessRegistry"), "spawn_local", in_background)


@cache
def attach_to_code() -> None:
    for module in host.holders(host.CODE_EXECUTION, "_resolve_child_python"):
        host.surround(module, "_resolve_child_python", code_interpreter)
