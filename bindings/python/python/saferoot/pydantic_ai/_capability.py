"""Supplies the workspace, and stands between each tool and the model."""

import dataclasses
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import anyio.to_thread
from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelRetry, ToolFailed
from pydantic_ai.messages import ToolReturn
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_ai.workspaces import Workspace, WorkspaceBackend, WorkspaceRef

from .._errors import CommandRefused, Refused
from .._guard import Guard
from ._backend import TOOL_CALL, GuardedBackend, GuardedShellBackend, ToolCall

FILE_TOOLS = "file_system."
"""How the `tool_kind` of pydantic-ai-harness' file tools starts."""


CHANGING_TOOLS = {f"{FILE_TOOLS}{name}" for name in ("write_file", "edit_file", "create_directory")}


@dataclass
class GuardedWorkspace(AbstractCapability[Any]):
    """Takes the place of `LocalWorkspace`. Each tool's result is masked, and gets the footers of what it changed.

    Args:
        commands: If false, the workspace has files alone.
        env: Variables to add for commands. Those of the guard's that hold a secret are not inherited.
    """

    guard: Guard
    _: KW_ONLY
    commands: bool = True
    env: Mapping[str, str] | None = field(default=None, repr=False)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        """Each run is a turn, but for one that a tool of another run has started."""
        if TOOL_CALL.get(None) is None:
            await anyio.to_thread.run_sync(self.guard.begin_turn)

    def get_workspace(self, ctx: RunContext[Any], *, ref: WorkspaceRef | None) -> WorkspaceBackend | None:
        backend = GuardedShellBackend(self.guard, env=self.env) if self.commands else GuardedBackend(self.guard)
        return backend if ref in (None, backend.ref) else None

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GuardedTools(toolset, self.guard, Workspace(GuardedBackend(self.guard)))


@dataclass
class _GuardedTools(WrapperToolset[Any]):
    guard: Guard
    files_alone: Workspace

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        kind, call = str(tool.tool_def.tool_kind), ToolCall()
        # Given a shell, the file tools search by a script of their own, which would need approval.
        if kind.startswith(FILE_TOOLS) and self._is_ours_unwrapped(ctx.workspace):
            ctx = dataclasses.replace(ctx, workspace=self.files_alone)
        # The shell tools wrap the command in a long script. A person is asked about the model's own words.
        metadata = tool.tool_def.metadata or {}
        if is_shell := metadata.get("code_arg_language") == "shell":
            call.is_approved = await anyio.to_thread.run_sync(self._approve, tool_args[metadata["code_arg_name"]])
        token = TOOL_CALL.set(call)
        try:
            result = await super().call_tool(name, tool_args, ctx, tool)
        except (ModelRetry, ToolFailed, OSError) as error:
            # A second retry would end the run, and trying again does not help with a refusal.
            message, path = _explanation(error, call), tool_args.get("path")
            if kind in CHANGING_TOOLS and isinstance(path, str) and all(call.receipts):
                message = await anyio.to_thread.run_sync(self._not_changed, path, str(error))
            elif kind.startswith(FILE_TOOLS):
                message = message or str(error)
            if message:
                raise ToolFailed(self.guard.mask(message)) from error
            if isinstance(error, OSError):
                raise
            raise type(error)(self.guard.mask(error.message)) from error
        finally:
            TOOL_CALL.reset(token)
        # The files that a shell tool changes by itself are its own records.
        footers = call.command_footers + ([] if is_shell else [receipt.footer for receipt in call.receipts])
        return await anyio.to_thread.run_sync(self._masked, _with_footer(result, "\n".join(footers)))

    def _not_changed(self, path: str, reason: str) -> str:
        """Records a change that the tool gave up before the guard heard of it."""
        if self.guard.check(path).verdict in ("protected", "outside-root"):
            # With no edits, this can only be refused.
            return self.guard.edit_many(path, []).footer
        return self.guard.reject(path, self.guard.mask(reason)).footer

    def _is_ours_unwrapped(self, workspace: Workspace) -> bool:
        backend = workspace.backend
        return type(workspace) is Workspace and type(backend) is GuardedShellBackend and backend.guard is self.guard

    def _approve(self, command: str) -> bool:
        """Whether the command needed approval, and got it."""
        if self.guard.check_command(command):
            return False
        if not (approval := self.guard.approve(command)):
            raise ToolFailed(self.guard.mask(f"[saferoot] {approval.message}"))
        return True

    def _masked(self, result: Any) -> Any:
        if type(result) is str:
            return self.guard.mask(result)
        if type(result) in (list, tuple):
            return type(result)(map(self._masked, result))
        if type(result) is dict:
            return {key: self._masked(value) for key, value in result.items()}
        if isinstance(result, ToolReturn):
            value, content = self._masked(result.return_value), self._masked(result.content)
            return dataclasses.replace(result, return_value=value, content=content)
        return result


def _explanation(error: BaseException, call: ToolCall) -> str | None:
    """saferoot's words for an error that comes from a refusal, or from a change that did not land."""
    for cause in filter(None, (error, error.__cause__, error.__context__)):
        for receipt in call.receipts:
            if receipt.error is cause:
                return receipt.footer
        if isinstance(cause, CommandRefused):
            return f"[saferoot] {cause}"
        if isinstance(cause, Refused):
            return f"[saferoot] NOT READ {cause.filename}: {cause.strerror}"
    return None


def _with_footer(result: Any, footer: str) -> Any:
    """A structured result keeps its shape, and so gets none."""
    if footer and isinstance(result, ToolReturn):
        return dataclasses.replace(result, return_value=_with_footer(result.return_value, footer))
    return f"{result}\n{footer}" if footer and type(result) is str else result
