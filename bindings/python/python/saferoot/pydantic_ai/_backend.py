"""The workspace's files and commands."""

import functools
import hashlib
import os
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import anyio.to_thread
from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceCommand,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)
from pydantic_ai.workspaces.protocol import validate_timeout

from .._guard import Guard
from .._model_commands import approved_already, cancellable
from .._receipt import Receipt
from .._records import Entry
from .._run import MAX_OUTPUT_BYTES, Completed

Result = TypeVar("Result")


@dataclass
class ToolCall:
    """What the workspace did for one call of a tool. Its own results have no place for this."""

    is_approved: bool = False
    """The model's command was approved before the tool began, so nobody is asked again."""
    receipts: list[Receipt] = field(default_factory=list)
    command_footers: list[str] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    """Of the files that were read. An edit is a read and then a write, which must not undo a rival's change."""


TOOL_CALL: ContextVar[ToolCall] = ContextVar("saferoot tool call")


def _current_call() -> ToolCall:
    return TOOL_CALL.get(None) or ToolCall()


class GuardedBackend:
    """Takes the place of `LocalWorkspaceBackend`, without commands. A refusal is a `PermissionError`."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self._masking = guard.masking()
        self._exact = guard.without_masking()

    @property
    def ref(self) -> WorkspaceRef:
        return WorkspaceRef(provider="saferoot", id=str(self.guard.cwd))

    def _require_folder(self) -> None:
        if not self.guard.cwd.is_dir():
            raise WorkspaceUnavailableError(f"the working directory {self.guard.cwd} is gone")

    async def _in_thread(self, work: Callable[[], Result]) -> Result:
        self._require_folder()
        return await anyio.to_thread.run_sync(work)

    async def _change(self, change: Callable[[], Receipt]) -> None:
        receipt = await self._in_thread(change)
        _current_call().receipts.append(receipt)
        receipt.raise_for_status()

    async def working_dir(self) -> str:
        self._require_folder()
        return str(self.guard.cwd)

    async def realpath(self, path: str) -> str:
        return await self._in_thread(lambda: os.path.realpath(path))

    async def read_bytes(self, path: str) -> bytes:
        # A tool's result is masked as a whole, and an edit needs the real text.
        guard = self._exact if TOOL_CALL.get(None) else self.guard
        data = await self._in_thread(lambda: guard.read_bytes(path))
        # A masked file has another hash than the one on disk.
        if (call := TOOL_CALL.get(None)) and b"[masked:" not in data:
            call.hashes[path] = hashlib.sha256(data).hexdigest()
        return data

    async def write_bytes(self, path: str, data: bytes) -> None:
        call = TOOL_CALL.get(None)
        if call is None:
            await self._change(lambda: self.guard.write(path, data))
        else:
            expected = call.hashes.pop(path, None)
            await self._change(lambda: self._masking.write(path, data, expect_sha256=expected, careful=True))

    async def stat(self, path: str) -> FileEntry:
        info = await self._in_thread(lambda: self.guard.info(path))
        size = info.bytes if info.kind == "file" else None
        return FileEntry(name=os.path.basename(path), path=path, is_dir=info.kind == "directory", size=size)

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        return await self._in_thread(lambda: [_file_entry(path, entry) for entry in self.guard.list(path)])

    async def exists(self, path: str) -> bool:
        try:
            await self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    async def make_dir(self, path: str) -> None:
        await self._change(lambda: self.guard.mkdir(path))

    async def remove(self, path: str) -> None:
        folder, name = os.path.split(os.path.normpath(path))
        if self.guard.cwd.is_relative_to(Path(await self.realpath(folder), name)):
            raise ValueError("cannot remove the workspace root or its ancestor")
        await self._change(lambda: self.guard.remove(path, recursive=True))

    async def move(self, src: str, dst: str) -> None:
        await self._change(lambda: self.guard.move(src, dst, replace=True))

    async def copy(self, src: str, dst: str) -> None:
        folder, name = os.path.split(dst)
        if Path(await self.realpath(folder), name).is_relative_to(await self.realpath(src)):
            raise ValueError(f"cannot copy {src!r} onto or into itself")
        copy = self._copy_over_link if os.path.islink(dst) else functools.partial(self.guard.copy, replace=True)
        await self._change(lambda: copy(src, dst))

    def _copy_over_link(self, src: str, dst: str) -> Receipt:
        """The guard's copy would write through the link, as `cp` does. Here the link must give way."""
        beside = os.path.join(os.path.dirname(dst), f".copy-{uuid.uuid4().hex}")
        if not (copied := self.guard.copy(src, beside)):
            return copied
        if not (moved := self.guard.move(beside, dst, replace=True)):
            self.guard.remove(beside, recursive=True)
        return moved


def _file_entry(folder: str, entry: Entry) -> FileEntry:
    path = os.path.join(folder, entry.name)
    is_dir = os.path.isdir(path) if entry.kind == "link" else entry.kind == "directory"
    return FileEntry(name=entry.name, path=path, is_dir=is_dir, size=entry.bytes)


class GuardedShellBackend(GuardedBackend):
    """Adds commands, which go through `Guard.run`.

    Args:
        env: Variables to add. Those of the guard's that hold a secret are not inherited.
    """

    def __init__(self, guard: Guard, *, env: Mapping[str, str] | None = None) -> None:
        super().__init__(guard)
        self._env = dict(env or {})

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("a command is a string with shell=True, and a sequence of arguments without it")
        validate_timeout(timeout)
        self._require_folder()
        added, call = {**self._env, **(env or {})}, _current_call()
        ask = approved_already if call.is_approved else None

        def run(cancel: threading.Event) -> Completed:
            return self.guard.run(command, timeout=timeout, env=added, inherit_secrets=False, ask=ask, cancel=cancel)

        done = await cancellable(run)
        self._require_folder()
        call.hashes.clear()
        call.command_footers += done.footer.splitlines()
        if done.stopped == "timeout":
            raise WorkspaceTimeoutError(f"timed out after {timeout} s", stdout=done.stdout, stderr=done.stderr)
        if done.stopped == "output":
            message = "the command printed too much, and was stopped"
            raise WorkspaceOutputLimitError(message, limit=MAX_OUTPUT_BYTES, stdout=done.stdout, stderr=done.stderr)
        return CommandResult(exit_code=done.returncode, stdout=done.stdout, stderr=done.stderr)
