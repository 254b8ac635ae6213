"""Runs a command through the native program, which approves, confines, checkpoints and masks it.

The program's own words come over a socket, so a command cannot forge a footer or a refusal. Its output goes to
files, so a job that it leaves behind holds nothing up.
"""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from ._errors import from_run
from ._records import Answer, Ask, Plain, Question, load

MAX_OUTPUT_BYTES = 64 << 20
POLL_SECONDS = 0.05
GRACE_SECONDS = 2
"""How long a command has between SIGTERM and SIGKILL."""
GUARD_VARIABLES = ("HOME", "HERMES_", "SAFEROOT_", "XDG_")
NATIVE_ANSWERS: dict[Answer, str] = {
    "once": "once",
    "session": "session",
    "always": "always-this-command",
    "category": "always",
    "deny": "deny",
}


@dataclass(frozen=True)
class Completed(Plain):
    """How a command ended. Secrets in its output are masked, and bytes that are not UTF-8 appear as U+FFFD."""

    returncode: int
    """As a shell gives it: 127 for a missing program, and 128 + N after signal N."""
    stdout: str
    stderr: str
    footer: str
    """saferoot's own lines: what the command changed, and any hint. Show them to the model."""
    stopped: str | None = None
    """Why it was ended early: "timeout", "cancelled", or "output" for printing more than 64 MB."""

    @property
    def stderr_and_footer(self) -> str:
        """For a result that has no other place for the footer."""
        separator = "\n" if self.footer and self.stderr and not self.stderr.endswith("\n") else ""
        return self.stderr + separator + self.footer

    def check_returncode(self) -> "Completed":
        """Raises `subprocess.CalledProcessError` unless the command succeeded."""
        if self.returncode:
            raise subprocess.CalledProcessError(self.returncode, "saferoot run", self.stdout, self.stderr)
        return self


def command_words(command: str | Sequence[str], cwd: str | None, env: Mapping[str, str]) -> list[str]:
    """The words after `--`. What would change the guard itself is set inside the command, where it is judged."""
    words = [command] if isinstance(command, str) else list(command)
    if not words:
        raise ValueError("the command is empty")
    steps = [f"export {shlex.quote(f'{name}={env[name]}')}" for name in env if name.startswith(GUARD_VARIABLES)]
    if cwd is not None:
        steps.append(f"cd -- {shlex.quote(cwd)} || exit 126")
    if len(words) > 1 and not steps:
        return words
    return ["\n".join([*steps, command if isinstance(command, str) else "exec " + shlex.join(words)])]


class Approver:
    """Puts questions to a person, and remembers "session", since each command has a process of its own."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._approved: set[str] = set()

    def answer(self, fields: dict[str, Any]) -> str:
        """Returns the native program's word for the answer."""
        question = load(Question, fields)
        # The program takes every answer for a person's, and only a person may open a protected path.
        if question.categories and not question.protected_paths and self._approved.issuperset(question.categories):
            return "session"
        answer = self._ask(question)
        if answer not in NATIVE_ANSWERS:
            raise ValueError(f"the answer must be one of {', '.join(map(repr, NATIVE_ANSWERS))}, not {answer!r}")
        if answer == "session":
            self._approved.update(question.categories)
        return NATIVE_ANSWERS[answer]


class Run:
    """One command, from its start to its end."""

    def __init__(self, timeout: float | None, cancel: threading.Event | None, approver: Approver | None) -> None:
        self._deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        self._cancel = cancel
        self._approver = approver
        self._stopped: str | None = None
        self._remarks: list[str] = []
        self._error: OSError | None = None

    def execute(self, words: list[str], env: Mapping[str, str], cwd: os.PathLike[str]) -> Completed:
        if os.name == "nt":
            raise NotImplementedError("Guard.run needs Linux or macOS")
        ours, theirs = socket.socketpair()
        with ours, theirs, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            process = subprocess.Popen(
                words, env=env, cwd=cwd, stdin=theirs.fileno(), stdout=stdout, stderr=stderr, start_new_session=True
            )
            theirs.close()
            try:
                for message in self._messages(process, ours, (stdout, stderr)):
                    self._handle(message, ours)
            except BaseException:
                ours.close()
                _stop(process)
                raise
            status = process.wait()
            if self._error:
                raise self._error
            code = status if status >= 0 else 128 - status
            return Completed(code, _text(stdout), _text(stderr), "\n".join(self._remarks), self._stopped)

    def _messages(
        self, process: "subprocess.Popen[bytes]", channel: socket.socket, outputs: Sequence[IO[bytes]]
    ) -> Iterator[dict[str, Any]]:
        channel.settimeout(POLL_SECONDS)
        unfinished = b""
        while True:
            if not self._stopped and process.poll() is None:
                self._stopped = self._cause_to_stop(outputs)
                if self._stopped:
                    channel.shutdown(socket.SHUT_WR)
                    _stop(process)
            # A fork in another thread may hold the far end open, so its end is not waited for.
            has_ended = process.poll() is not None
            try:
                received = channel.recv(1 << 16)
            except TimeoutError:
                if has_ended:
                    return
                continue
            if not received:
                return
            *lines, unfinished = (unfinished + received).split(b"\n")
            yield from map(json.loads, lines)

    def _cause_to_stop(self, outputs: Sequence[IO[bytes]]) -> str | None:
        if self._cancel and self._cancel.is_set():
            return "cancelled"
        if time.monotonic() > self._deadline:
            return "timeout"
        if any(os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES for output in outputs):
            return "output"
        return None

    def _handle(self, message: dict[str, Any], channel: socket.socket) -> None:
        if "remark" in message:
            self._remarks.append(message["remark"])
        elif "question" not in message:
            self._error = from_run(message)
        elif self._approver and not self._stopped:
            asked = time.monotonic()
            answer = self._approver.answer(message["question"])
            self._deadline += time.monotonic() - asked
            channel.sendall(json.dumps(answer).encode() + b"\n")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """SIGTERM comes first, after which saferoot still records what the command changed."""
    with contextlib.suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _text(output: IO[bytes]) -> str:
    # A job may still be writing, at the position that it shares with us.
    size = min(os.fstat(output.fileno()).st_size, MAX_OUTPUT_BYTES)
    return os.pread(output.fileno(), size, 0).decode(errors="replace")
