"""Back ends for deepagents.

agent = create_deep_agent(model, backend=GuardedShellBackend(guard))
"""

import base64
import contextlib
import os
import re
import threading
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from deepagents.backends import FilesystemBackend, LocalShellBackend
from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileData,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    WriteResult,
)
from deepagents.backends.utils import (
    _get_backend_read_file_type,
    check_empty_content,
    compile_grep_include_glob,
    slice_read_response,
)
from langgraph.runtime import get_runtime

from ._errors import Refused
from ._guard import Guard
from ._model_commands import cancellable, not_started
from ._receipt import Receipt
from ._records import Entry, Match
from ._run import Completed
from ._turns import Turns

__all__ = ["GuardedBackend", "GuardedShellBackend"]

SEARCH_PAGE = 100_000
TIMEOUT_STATUS = 124
# deepagents and its prompts know failures by these words.
FAILURE_WORDS = {"not-found": "File not found", "no-match": "String not found", "ambiguous": "Multiple occurrences"}
TRANSFER_ERRORS: dict[type[Exception], str] = {
    FileNotFoundError: "file_not_found",
    PermissionError: "permission_denied",
    IsADirectoryError: "is_directory",
    NotADirectoryError: "invalid_path",
    ValueError: "invalid_path",
}


class _Noted(str):
    """A result's path. A result has no place for notes, but deepagents formats this into the model's text."""

    footer = ""

    def __format__(self, spec: str) -> str:
        return f"{super().__format__(spec)}\n{self.footer}"


def _with_notes(path: str, receipt: Receipt) -> str:
    if not receipt.notes:
        return path
    noted = _Noted(path)
    noted.footer = receipt.footer
    return noted


# Every method that touches the disk is replaced. The base class stays, since deepagents applies its own
# `permissions` to the targets of links only for that class.
class GuardedBackend(FilesystemBackend):
    """Takes the place of `FilesystemBackend`. What the model reads and searches is masked.

    Args:
        virtual_mode: `/` stands for the guard's `cwd`, and no path may leave it. If false, paths are the real ones.
    """

    def __init__(self, guard: Guard, *, virtual_mode: bool = True) -> None:
        FilesystemBackend.__init__(self, guard.cwd, virtual_mode=virtual_mode)
        self.guard = guard
        self._masking = guard.masking()
        self._turns = Turns(guard)

    def _enter_run(self) -> None:
        """LangGraph gives each run a control of its own, which its sub-agents share. Outside a run there is none."""
        with contextlib.suppress(RuntimeError):
            self._turns.enter(getattr(get_runtime(), "control", None))

    def _on_disk(self, path: str) -> Path:
        """Links stay in it, so that the guard judges every name on the way."""
        self._enter_run()
        if not self.virtual_mode:
            return self.cwd / path
        joined = self.cwd / path.lstrip("/")
        if ".." in joined.parts or not self._is_in_view(joined):
            raise ValueError(f"the path leads outside the root directory: {path}")
        return joined

    def _is_in_view(self, path: Path) -> bool:
        return not self.virtual_mode or Path(os.path.realpath(path)).is_relative_to(self.cwd)

    def _shown(self, path: Path) -> str:
        return str(PurePosixPath("/", *path.relative_to(self.cwd).parts) if self.virtual_mode else path)

    def ls(self, path: str) -> LsResult:
        try:
            folder = self._on_disk(path)
            return LsResult(entries=[info for entry in self.guard.list(folder) for info in self._info(folder, entry)])
        except FileNotFoundError:
            return LsResult(error=f"Path '{path}': path_not_found")
        except NotADirectoryError:
            return LsResult(error=f"Path '{path}': not_a_directory")
        except (OSError, ValueError) as error:
            return LsResult(error=f"Cannot list '{path}': {_cause(error)}")

    def _info(self, folder: Path, entry: Entry) -> Iterator[FileInfo]:
        path = folder / entry.name
        if entry.kind == "link" and not self._is_in_view(path):
            return
        if entry.kind == "directory" or (entry.kind == "link" and os.path.isdir(path)):
            yield FileInfo(path=self._shown(path) + "/", is_dir=True, size=0)
        elif entry.bytes is None:
            yield FileInfo(path=self._shown(path), is_dir=False)
        else:
            yield FileInfo(path=self._shown(path), is_dir=False, size=entry.bytes)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        try:
            path = self._on_disk(file_path)
            if _get_backend_read_file_type(file_path) != "text":
                encoded = base64.standard_b64encode(self._masking.read_bytes(path)).decode()
                return ReadResult(file_data=FileData(content=encoded, encoding="base64"))
            text = self._masking.read_text(path)
        except FileNotFoundError:
            return ReadResult(error=f"File '{file_path}' not found")
        except (OSError, ValueError) as error:
            return ReadResult(error=f"[saferoot] NOT READ {file_path}: {_cause(error)}")
        if reminder := check_empty_content(text):
            return ReadResult(file_data=FileData(content=reminder, encoding="utf-8"))
        return slice_read_response(FileData(content=text, encoding="utf-8"), offset, limit)

    def write(self, file_path: str, content: str) -> WriteResult:
        try:
            receipt = self._masking.write(self._on_disk(file_path), content, careful=True)
        except ValueError as error:
            receipt = self.guard.reject(file_path, str(error))
        return WriteResult(path=_with_notes(file_path, receipt)) if receipt else WriteResult(error=_failure(receipt))

    def edit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        try:
            path = self._on_disk(file_path)
            receipt = self._masking.edit(path, old_string, new_string, all=replace_all, careful=True)
        except ValueError as error:
            receipt = self.guard.reject(file_path, str(error))
        if not receipt:
            return EditResult(error=_failure(receipt))
        counts = [int(found[1]) for note in receipt.notes if (found := re.match(r"(\d+) places replaced", note))]
        return EditResult(path=_with_notes(file_path, receipt), occurrences=sum(counts) or 1)

    def delete(self, file_path: str) -> DeleteResult:
        try:
            receipt = self.guard.remove(self._on_disk(file_path), recursive=True)
        except ValueError as error:
            receipt = self.guard.reject(file_path, str(error))
        return DeleteResult(path=_with_notes(file_path, receipt)) if receipt else DeleteResult(error=_failure(receipt))

    def _search(self, text: str | None, path: str | None, glob: str | None, problems: list[str]) -> Iterator[Match]:
        """Globs are matched as deepagents does, which differs from ripgrep about dot files."""
        top = self.cwd if path is None or (path == "/" and text is None) else self._on_disk(path)
        top = self.guard.info(top).path
        is_wanted = compile_grep_include_glob(glob) if glob else None
        offset: int | None = 0
        while offset is not None:
            page = self._masking.search(
                text, top, literal=True, include_ignored=text is None, offset=offset, limit=SEARCH_PAGE
            )
            problems[:], offset = page.problems, page.next_offset
            for match in page.matches:
                relative = match.path.name if match.path == top else match.path.relative_to(top).as_posix()
                if not is_wanted or is_wanted(relative):
                    yield match

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
        context_lines: int = 0,
    ) -> GrepResult:
        matches: list[GrepMatch] = []
        problems: list[str] = []
        truncated = False
        try:
            for match in self._search(pattern, path, glob, problems):
                if truncated := len(matches) == max_count:
                    break
                matches.append(GrepMatch(path=self._shown(match.path), line=match.line or 0, text=match.text or ""))
            for found in matches if context_lines > 0 else []:
                self._add_context(found, context_lines)
        except FileNotFoundError:
            return GrepResult(matches=[])
        except (OSError, ValueError) as error:
            return GrepResult(error=f"Error searching path '{path or '.'}': {_cause(error)}", matches=[])
        return GrepResult(error="\n".join(problems) or None, matches=matches, truncated=truncated)

    def _add_context(self, match: GrepMatch, lines: int) -> None:
        match["context_before"], match["context_after"] = [], []
        first = max(1, match["line"] - lines)
        count = match["line"] + lines + 1 - first
        with self._masking.open(self._on_disk(match["path"]), from_line=first, lines=count) as file:
            for number, line in enumerate(file, first):
                if number != match["line"]:
                    side = match["context_before"] if number < match["line"] else match["context_after"]
                    side.append({"line": number, "text": line.decode(errors="replace").rstrip("\r\n")})

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        problems: list[str] = []
        try:
            found = self._search(None, path, pattern, problems)
            matches = [FileInfo(path=self._shown(match.path), is_dir=False) for match in found]
        except FileNotFoundError:
            return GlobResult(matches=[])
        except (OSError, ValueError) as error:
            return GlobResult(error=f"Error globbing path '{path or '.'}': {_cause(error)}")
        if problems:
            return GlobResult(matches=matches, truncated=True, truncation_reason="unreadable")
        return GlobResult(matches=matches)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        try:
            self.guard.write(self._on_disk(path), content).raise_for_status()
        except (OSError, ValueError) as error:
            return FileUploadResponse(path, error=_transfer_error(error))
        return FileUploadResponse(path)

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        """For programs, so it masks only if the guard does."""
        return [self._download(path) for path in paths]

    def _download(self, path: str) -> FileDownloadResponse:
        try:
            return FileDownloadResponse(path, content=self.guard.read_bytes(self._on_disk(path)))
        except (OSError, ValueError) as error:
            return FileDownloadResponse(path, error=_transfer_error(error))


class GuardedShellBackend(GuardedBackend, LocalShellBackend):
    """Takes the place of `LocalShellBackend`. Commands go through `Guard.run`.

    Args:
        timeout: Seconds for a command that names no limit of its own.
        max_output_chars: Longer output loses its middle.
        env: Variables to add. Those of the guard's that hold a secret are not inherited.
    """

    def __init__(
        self,
        guard: Guard,
        *,
        virtual_mode: bool = True,
        timeout: int = 120,
        max_output_chars: int = 1_000_000,
        env: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(guard, virtual_mode=virtual_mode)
        self._timeout = timeout
        self._max_output_chars = max_output_chars
        self._added_env = env
        self._id = f"saferoot-{uuid.uuid4().hex[:8]}"

    @property
    def id(self) -> str:
        return self._id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return self._response(self._run(command, timeout, None))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return self._response(await cancellable(lambda cancel: self._run(command, timeout, cancel)))

    def _run(self, command: str, timeout: int | None, cancel: threading.Event | None) -> Completed:
        self._enter_run()
        try:
            return self.guard.run(
                command, timeout=timeout or self._timeout, env=self._added_env, inherit_secrets=False, cancel=cancel
            )
        except (OSError, ValueError) as error:
            return not_started(error)

    def _response(self, done: Completed) -> ExecuteResponse:
        errors = "\n".join(f"[stderr] {line}" for line in done.stderr.splitlines())
        output, half = "\n".join(filter(None, [done.stdout, errors])), self._max_output_chars // 2
        if is_cut := len(output) > self._max_output_chars:
            output = f"{output[:half]}\n... {len(output) - 2 * half} characters left out ...\n{output[-half:]}"
        timed_out = "Error: Command timed out. Give a longer timeout." if done.stopped == "timeout" else ""
        return ExecuteResponse(
            output="\n".join(filter(None, [output, timed_out, done.footer])) or "<no output>",
            exit_code=TIMEOUT_STATUS if timed_out else done.returncode,
            truncated=is_cut or done.stopped == "output",
        )


def _cause(error: OSError | ValueError) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


def _failure(receipt: Receipt) -> str:
    words = FAILURE_WORDS.get(receipt.code or "")
    return f"Error: {words}. {receipt.footer}" if words else f"Error: {receipt.footer}"


def _transfer_error(error: OSError | ValueError) -> str:
    if isinstance(error, Refused) and error.decision and error.decision.verdict == "invalid-path":
        return "invalid_path"
    return next((name for kind, name in TRANSFER_ERRORS.items() if isinstance(error, kind)), _cause(error))
