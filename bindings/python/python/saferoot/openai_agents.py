"""The patch and shell tools of the OpenAI Agents SDK.

agent = Agent(name="coder", tools=guarded_tools(guard))
"""

import functools
import re
import threading
from collections.abc import Callable, Mapping
from typing import Any, Literal

import anyio.to_thread
from agents.editor import ApplyPatchOperation, ApplyPatchResult

from agents import (
    ApplyPatchTool,
    RunContextWrapper,
    ShellActionRequest,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellCommandRequest,
    ShellResult,
    ShellTool,
    Tool,
)

from ._guard import Guard
from ._model_commands import approved_already, cancellable, not_started
from ._receipt import Receipt
from ._run import Completed
from ._turns import Turns

__all__ = ["GuardedEditor", "GuardedShell", "guarded_tools"]

SHELL_NAME = "shell"


def guarded_tools(guard: Guard, *, interrupt: bool = False, env: Mapping[str, str] | None = None) -> list[Tool]:
    """`apply_patch` and `shell`.

    Args:
        interrupt: A command that needs approval interrupts the run, for the SDK's own `approve` or `reject`.
            Otherwise the guard's `ask` decides.
        env: Variables to add for commands.
    """
    shell, editor = GuardedShell(guard, env=env), GuardedEditor(guard)
    shell.turns = editor.turns
    return [
        ApplyPatchTool(editor=editor),
        ShellTool(executor=shell, name=SHELL_NAME, needs_approval=shell.needs_approval if interrupt else False),
    ]


class GuardedEditor:
    """The editor for `ApplyPatchTool`. Each result is the change's footer."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard.masking()
        self.turns = Turns(guard)

    async def create_file(self, operation: ApplyPatchOperation) -> ApplyPatchResult:
        return await self._result(operation, lambda: self._guard.patch(_as_patch("Add", operation), careful=True))

    async def update_file(self, operation: ApplyPatchOperation) -> ApplyPatchResult:
        return await self._result(operation, lambda: self._guard.patch(_as_patch("Update", operation), careful=True))

    async def delete_file(self, operation: ApplyPatchOperation) -> ApplyPatchResult:
        return await self._result(operation, lambda: [self._guard.remove(operation.path)])

    async def _result(self, operation: ApplyPatchOperation, change: Callable[[], list[Receipt]]) -> ApplyPatchResult:
        def attempt() -> list[Receipt]:
            self.turns.enter(operation.ctx_wrapper and operation.ctx_wrapper.usage)
            try:
                return change()
            except ValueError as error:
                return [self._guard.reject(operation.path, str(error))]

        receipts = await anyio.to_thread.run_sync(attempt)
        status: Literal["completed", "failed"] = "completed" if all(receipts) else "failed"
        return ApplyPatchResult(status=status, output="\n".join(map(str, receipts)))


def _as_patch(verb: str, operation: ApplyPatchOperation) -> str:
    """Neither the path nor the diff may bring in another file, which the SDK's approval would not have seen."""
    headers = {f"{verb} File": operation.path} | ({"Move to": operation.move_to} if operation.move_to else {})
    for path in headers.values():
        if path != path.strip() or "\n" in path or "\r" in path:
            raise ValueError(f"a patch cannot name {path!r}, which has a line break or outer blanks")
    diff = re.sub(r"(?m)^\*\*\* End Patch\s*\Z", "", operation.diff or "")
    # In an update, a line that starts with a blank is context.
    if re.search(r"(?m)^\*\*\*(?! End of File)" if verb == "Update" else r"(?m)^[^\S\n]*\*\*\*", diff):
        raise ValueError("the diff holds a `***` header; send one operation for each file")
    lines = [f"*** {name}: {path}" for name, path in headers.items()] + ([diff.removesuffix("\n")] if diff else [])
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch\n"])


class GuardedShell:
    """The executor for `ShellTool`. Commands go through `Guard.run`, and the first that is refused ends the call.

    Args:
        timeout: Seconds for a command that names no limit of its own.
        env: Variables to add. Those of the guard's that hold a secret are not inherited.
    """

    def __init__(self, guard: Guard, *, timeout: float = 120, env: Mapping[str, str] | None = None) -> None:
        self._guard = guard
        self._timeout = timeout
        self._env = env
        self.turns = Turns(guard)

    async def needs_approval(self, context: RunContextWrapper[Any], action: ShellActionRequest, call_id: str) -> bool:
        """For `ShellTool`'s argument of that name."""
        verdicts = [await anyio.to_thread.run_sync(self._guard.check_command, line) for line in action.commands]
        return any(judgement.verdict == "ask-approval" for judgement in verdicts)

    async def __call__(self, request: ShellCommandRequest) -> ShellResult:
        await anyio.to_thread.run_sync(self.turns.enter, request.ctx_wrapper.usage)
        action, outputs = request.data.action, []
        timeout = action.timeout_ms / 1000 if action.timeout_ms else self._timeout
        is_approved = request.ctx_wrapper.is_tool_approved(SHELL_NAME, request.data.call_id) is True
        for command in action.commands:
            try:
                done = await cancellable(functools.partial(self._run, command, timeout, is_approved))
            except (OSError, ValueError) as error:
                outputs.append(_output(command, not_started(error)))
                break
            outputs.append(_output(command, done))
            if done.stopped:
                break
        return ShellResult(output=outputs)

    def _run(self, command: str, timeout: float, is_approved: bool, cancel: threading.Event) -> Completed:
        ask = approved_already if is_approved else None
        return self._guard.run(command, timeout=timeout, env=self._env, inherit_secrets=False, ask=ask, cancel=cancel)


def _output(command: str, done: Completed) -> ShellCommandOutput:
    outcome = ShellCallOutcome("timeout") if done.stopped == "timeout" else ShellCallOutcome("exit", done.returncode)
    return ShellCommandOutput(stdout=done.stdout, stderr=done.stderr_and_footer, outcome=outcome, command=command)
