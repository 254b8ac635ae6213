"""The guard."""

import builtins
import contextlib
import copy
import functools
import io
import json
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import IO, Any, Literal, get_args

from . import _native, _run
from ._program import find_program, with_own_folders
from ._receipt import Receipt, load_receipt
from ._records import (
    Access,
    Approval,
    Ask,
    Decision,
    Entry,
    EnvKeys,
    Event,
    FileDiff,
    FileInfo,
    Found,
    Judgement,
    Roots,
    Rule,
    Turn,
    load,
)
from ._tools import Tools, well_formed

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath] | None
Confine = Literal["full", "writes", "none"]
Which = int | Literal["last", "last-of-session", "turn", "session"]

Status = Literal["verified", "refused", "failed", "mismatch", "allowed", "changed", "announced", "started"]

SAFE_ROOT_VARIABLE = "HERMES_WRITE_SAFE_ROOT"
NOT_TEXT = "it holds half a character, which UTF-8 cannot encode"

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork_in_parent,
        after_in_child=_native.after_fork_in_child,
    )


class Guard:
    """Judges, performs and verifies an agent's file operations and commands.

    A change returns a `Receipt`, even when it is refused or fails. Everything else raises `Refused` or the usual
    `OSError`. A guard can be shared by threads and used after a fork. It reads its settings once, when it is built.

    Args:
        root: One or more folders that writes are limited to. `HERMES_WRITE_SAFE_ROOT` still applies.
        read_root: One or more folders that reads are limited to. Such a guard runs no command.
        cwd: Where relative paths start and commands run. The default is the first root, or else the process's.
        policy: One or more policy files to add.
        journal: Record attempts and keep old versions, for `undo`, `diff`, `log`, `why` and `status`. A path names
            the folder to keep them in. A guard sees only what guards with the same roots did.
        session: The name that the journal records.
        mask: Replace secrets with `[masked:KEY]` in reads, searches and diffs. A command's output always is masked.
        ask: Asks a person about a command that needs approval. Without it, such a command is refused.
        confine: The default for `run`. With none, it is the best level that the kernel enforces.
        env: Takes the place of `os.environ`, for the guard and for its commands. The process's
            `HERMES_WRITE_SAFE_ROOT` stays, unless it is given another value here.
    """

    _project: str | None = None

    def __init__(
        self,
        root: Paths = None,
        *,
        read_root: Paths = None,
        cwd: StrPath | None = None,
        policy: Paths = None,
        journal: bool | StrPath = False,
        session: str | None = None,
        mask: bool = False,
        ask: Ask | None = None,
        confine: Confine | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        roots = _absolute_paths("root", root)
        self._cwd = Path(os.path.realpath(_absolute(cwd if cwd is not None else roots[0] if roots else ".")))
        variables = with_own_folders(os.environ if env is None else env)
        if SAFE_ROOT_VARIABLE in os.environ:
            variables.setdefault(SAFE_ROOT_VARIABLE, os.environ[SAFE_ROOT_VARIABLE])
        if isinstance(journal, str | os.PathLike):
            variables["SAFEROOT_STATE_DIR"] = _absolute(journal)
        if listed := [part for part in variables.get(SAFE_ROOT_VARIABLE, "").split(os.pathsep) if part]:
            variables[SAFE_ROOT_VARIABLE] = os.pathsep.join(map(_absolute, listed))
        self._native = _native.Guard(
            {
                "cwd": self._cwd,
                "env": variables,
                "program": find_program(),
                "project": self._project,
                "roots": roots,
                "read_roots": _absolute_paths("read_root", read_root),
                "policies": _absolute_paths("policy", policy or None),
                "session": session,
                "journal": bool(journal),
                "mask": mask,
            }
        )
        self._ask = ask
        self._approver = _run.Approver(ask) if ask else None
        self._confine = _checked(confine)
        self._checkpoints = bool(journal)
        self._is_dry = False

    @classmethod
    def project(
        cls,
        folder: StrPath,
        *,
        read_root: Paths = None,
        policy: Paths = None,
        journal: Literal[True] | StrPath = True,
        session: str | None = None,
        ask: Ask | None = None,
        confine: Confine | None = None,
        env: Mapping[str, str] | None = None,
    ) -> "Guard":
        """A guard with the safe choices, for an agent that works in one folder.

        That is its root and its `cwd`. Content is masked, changes are careful, there is a journal, and the session is a
        new one unless you name it.

        Raises:
            FileNotFoundError: If there is no such folder.
        """
        guard = cls.__new__(cls)
        [guard._project] = _absolute_paths("folder", [folder])
        Guard.__init__(
            guard,
            read_root=read_root,
            cwd=folder,
            policy=policy,
            journal=journal or True,
            session=session,
            ask=ask,
            confine=confine,
            env=env,
        )
        return guard

    def tools(self) -> Tools:
        """The whole set of file tools, for a model."""
        return Tools(self._native.tools())

    def close(self) -> None:
        """Lets go of the files that the guard holds open. A later call opens them again."""
        self._native.close()

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<saferoot.Guard in {self._cwd}>"

    @property
    def cwd(self) -> Path:
        """Where relative paths start and commands run."""
        return self._cwd

    @property
    def session(self) -> str | None:
        """The session that the guard acts for."""
        return self._native.session()

    def _with(self, native: _native.Guard) -> "Guard":
        guard = copy.copy(self)
        guard._native = native
        return guard

    def dry_run(self) -> "Guard":
        """The same guard, whose changes are checked and described, but not made. It runs no command."""
        guard = self._with(self._native.dry_run())
        guard._is_dry = True
        return guard

    def masking(self) -> "Guard":
        """The same guard, as if it had been built with `mask=True`."""
        return self._with(self._native.masking())

    def without_masking(self) -> "Guard":
        """The same guard, giving exact content unless a policy says to mask. For reads that no model will see."""
        return self._with(self._native.without_masking())

    def forced(self) -> "Guard":
        """The same guard, which is not careful, and may replace or delete a hidden file whole."""
        return self._with(self._native.forced())

    def without_undo(self) -> "Guard":
        """The same guard, keeping no old content. It can delete what is too large for the journal, for good."""
        guard = self._with(self._native.without_undo())
        guard._checkpoints = False
        return guard

    def with_session(self, session: str) -> "Guard":
        """The same guard, acting for another session, for which nothing is approved yet."""
        guard = self._with(self._native.with_session(session))
        guard._approver = _run.Approver(self._ask) if self._ask else None
        return guard

    # Asking

    def check(self, path: StrPath, access: Access = "write", *, folder: bool = False) -> Decision:
        """The verdict on a file, or on a folder. Nothing is changed or recorded."""
        return load(Decision, json.loads(self._native.check(path, access, folder)))

    def check_remove(self, path: StrPath) -> Decision:
        """The verdict on deleting a path, with all that it holds."""
        return load(Decision, json.loads(self._native.check_remove(path)))

    def check_move(self, source: StrPath, destination: StrPath) -> Decision:
        """The verdict on a move."""
        return load(Decision, json.loads(self._native.check_move(source, destination)))

    def rules(self) -> builtins.list[Rule]:
        """The rules in force, built-in ones first."""
        return [load(Rule, rule) for rule in json.loads(self._native.rules())]

    def roots(self) -> builtins.list[Roots]:
        """The limits in force."""
        return [load(Roots, roots) for roots in json.loads(self._native.roots())]

    # Reading

    def read_bytes(self, path: StrPath) -> bytes:
        """A whole file, of up to 256 MB."""
        return self._native.read_bytes(path)

    def read_text(self, path: StrPath) -> str:
        """A whole file in UTF-8, or in UTF-16 with a byte order mark. Line endings stay as they are."""
        return self._native.read_text(path)

    def read_text_with_hash(self, path: StrPath) -> tuple[str, str]:
        """The same, with the hash that a later write can expect. That is the file's own, whatever was masked."""
        return self._native.read_text_with_hash(path)

    def open(self, path: StrPath, *, from_line: int = 1, lines: int | None = None) -> io.BufferedReader:
        """A binary stream of a file of any size, or of some of its lines."""
        return io.BufferedReader(_Stream(self._native.open(path, from_line, lines)), 1 << 16)

    def list(self, path: StrPath = ".") -> builtins.list[Entry]:
        """A folder's entries, by name. Protected ones are named and marked."""
        return [load(Entry, entry) for entry in json.loads(self._native.list(path))]

    def info(self, path: StrPath) -> FileInfo:
        """The metadata of what a path leads to. It needs read access."""
        return load(FileInfo, json.loads(self._native.info(path)))

    def search(
        self,
        pattern: str | None = None,
        path: StrPath = ".",
        *,
        glob: str | None = None,
        literal: bool = False,
        ignore_case: bool = False,
        include_ignored: bool = False,
        offset: int = 0,
        limit: int = 1000,
    ) -> Found:
        """The lines that match a regular expression in ripgrep's syntax, or with no pattern the files for `glob`.

        Protected and binary files are passed over, and so is what git ignores, unless it is included.
        """
        options = dict(pattern=pattern, glob=glob, literal=literal, ignore_case=ignore_case)
        page = dict(include_ignored=include_ignored, offset=offset, limit=limit)
        return load(Found, json.loads(self._native.search(path, {**options, **page})))

    def mask(self, text: str) -> str:
        """Any text, with each secret replaced by `[masked:KEY]`."""
        return self._native.mask(well_formed(text))

    # Changing

    def reject(self, path: StrPath, reason: str) -> Receipt:
        """Gives a change that your own code has turned down a receipt, and a line in the footer."""
        return _receipt(self._native.reject(well_formed(os.fspath(path)), well_formed(reason)))

    def _change(self, path: StrPath, change: Callable[[], str]) -> Receipt:
        try:
            return _receipt(change())
        except UnicodeEncodeError:
            return self.reject(path, NOT_TEXT)

    def write(
        self,
        path: StrPath,
        content: str | bytes | IO[bytes],
        *,
        append: bool = False,
        new: bool = False,
        expect_sha256: str | None = None,
        careful: bool = False,
        force: bool = False,
    ) -> Receipt:
        """Creates or overwrites a file and its missing parents, atomically, and reads it back.

        Args:
            content: Text is written as UTF-8. A binary file is streamed.
            append: Add to the end.
            new: Fail if the file exists.
            expect_sha256: Fail unless the file has this hash now, so that a change since your read is not lost.
            careful: Fail, rather than add a note, if the content plainly destroys the file's. For a model's writes.
            force: Write as `forced()` would.
        """
        native = self._native.forced() if force else self._native
        options = {"append": append, "new": new, "expect_sha256": expect_sha256, "careful": careful}
        if isinstance(content, str | bytes | bytearray | memoryview):
            return self._change(path, lambda: native.write(path, _bytes(content), options))
        if not hasattr(content, "read"):
            raise TypeError(f"the content must be str, bytes or a binary file, not {type(content).__name__}")
        return self._change(path, lambda: native.write_stream(path, content, options))

    def append(self, path: StrPath, content: str | bytes | IO[bytes]) -> Receipt:
        """Adds to the end of a file, or creates it."""
        return self.write(path, content, append=True)

    def edit(
        self, path: StrPath, old: str | bytes, new: str | bytes, *, all: bool = False, careful: bool = False
    ) -> Receipt:
        """Replaces `old`, which must occur once unless `all` is set. No other byte changes."""
        return self.edit_many(path, [(old, new)], all=all, careful=careful)

    def edit_many(
        self,
        path: StrPath,
        edits: Iterable[tuple[str | bytes, str | bytes]],
        *,
        all: bool = False,
        careful: bool = False,
    ) -> Receipt:
        """Applies each `(old, new)` to the result of the one before: all of them, or none."""
        native = self._native.careful() if careful else self._native
        return self._change(path, lambda: native.edit(path, [(_bytes(old), _bytes(new)) for old, new in edits], all))

    def patch(self, patch: str | bytes, *, careful: bool = False) -> builtins.list[Receipt]:
        """Applies a V4A or unified patch to all of its files, or to none."""
        native = self._native.careful() if careful else self._native
        try:
            return _receipts(native.patch(_bytes(patch)))
        except UnicodeEncodeError:
            return [self.reject(".", NOT_TEXT)]

    def move(self, source: StrPath, destination: StrPath, *, replace: bool = False) -> Receipt:
        """Moves a file, link or folder. With `replace`, a file or link at the destination gives way."""
        return self._change(destination, lambda: self._native.rename(source, destination, replace))

    def copy(self, source: StrPath, destination: StrPath, *, replace: bool = False) -> Receipt:
        """Copies a file, or a folder with all that it holds. With `replace`, a file at the destination gives way."""
        return self._change(destination, lambda: self._native.copy(source, destination, replace))

    def remove(self, path: StrPath, *, recursive: bool = False) -> Receipt:
        """Deletes a file, link or empty folder, or with `recursive` any folder."""
        return self._change(path, lambda: self._native.remove(path, recursive))

    def mkdir(self, path: StrPath) -> Receipt:
        """Makes a folder and its missing parents. One that exists is no error."""
        return self._change(path, lambda: self._native.mkdir(path))

    # Dotenv files, unseen

    def env_keys(self, file: StrPath = ".env") -> EnvKeys:
        """The keys of a dotenv file that may not be read."""
        return load(EnvKeys, json.loads(self._native.env_keys(file)))

    def set_env(self, file: StrPath, key: str, value: str) -> Receipt:
        """Sets one key. Nothing else in the file changes or is shown."""
        return self._change(file, lambda: self._native.set_env(file, key, value))

    def generate_env(self, file: StrPath, key: str, size: int = 32) -> Receipt:
        """Sets one key to `size` random bytes in hex, which nobody is shown."""
        return self._change(file, lambda: self._native.generate_env(file, key, size))

    def unset_env(self, file: StrPath, key: str) -> Receipt:
        """Removes one key."""
        return self._change(file, lambda: self._native.unset_env(file, key))

    # History

    def undo(
        self,
        which: Which = "last",
        *,
        and_later: bool = False,
        path: StrPath | None = None,
        conflicts: Literal["stop", "skip", "force"] = "stop",
        protected_too: bool = False,
        uncertain_too: bool = False,
    ) -> builtins.list[Receipt]:
        """Takes changes back, a command's too.

        Args:
            which: A change's id, the last change under the roots or of the session, the last turn, or the session.
            and_later: With an id, take back all later changes too.
            path: Only what lies at or beneath this path.
            conflicts: What to do about a path that has changed since. "stop" changes nothing at all.
            protected_too: Also put back what a command changed under an unlocked rule. Only for a person's request.
            uncertain_too: Also take back what may be someone else's work. Only for a person's request.
        """
        return _receipts(self._native.undo(_which(which, and_later), path, conflicts, (protected_too, uncertain_too)))

    def diff(self, which: Which = "turn", *, and_later: bool = False) -> builtins.list[FileDiff]:
        """What some changes did, taken together. They are chosen as for `undo`."""
        return [load(FileDiff, diff) for diff in json.loads(self._native.diff(_which(which, and_later)))]

    def log(
        self,
        *,
        session: str | None = None,
        path: StrPath | None = None,
        status: Status | None = None,
        action: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
    ) -> builtins.list[Event]:
        """The journal's events, oldest first. `limit` keeps the newest."""
        if status not in (None, *get_args(Status)):
            raise ValueError(f"status must be one of {', '.join(get_args(Status))}, not {status!r}")
        times = {"since": since and since.timestamp(), "until": until and until.timestamp()}
        options = dict(session=session, path=path, status=status, action=action, limit=limit)
        return [load(Event, event) for event in json.loads(self._native.log({**options, **times}))]

    def why(self, path: StrPath | None = None) -> Event | None:
        """The last refusal or failure, of the guard's session if it has one. Its `detail` has the rule and remedy."""
        event = json.loads(self._native.why(path))
        return load(Event, event) if event else None

    def status(self, turns: int = 5) -> builtins.list[Turn]:
        """The most recent turns."""
        return [load(Turn, turn) for turn in json.loads(self._native.status(turns))]

    def footer(self, *, end_turn: bool = False) -> str:
        """The changes of this turn that did not land, and the commands that did not run. Empty if there are none."""
        return self._native.footer(end_turn)

    def begin_turn(self) -> None:
        """Ends the turn before, without its footer. If the journal cannot be used, the next call says so."""
        with contextlib.suppress(OSError):
            self.footer(end_turn=True)

    # Commands

    def check_command(self, command: str) -> Judgement:
        """The verdict on a shell command. Nothing is run, asked or recorded."""
        return load(Judgement, json.loads(self._native.check_command(command)))

    def approve(self, command: str) -> Approval:
        """Decides about a command that you run yourself, and records the decision."""
        approver = self._approver
        ask = (lambda question: json.dumps(approver.answer(json.loads(question)))) if approver else None
        return load(Approval, json.loads(self._native.approve(command, ask)))

    def run(
        self,
        command: StrPath | Sequence[StrPath],
        *,
        confine: Confine | None = None,
        dotenv: bool | None = None,
        timeout: float | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        inherit_secrets: bool = True,
        ask: Ask | None = None,
        cancel: threading.Event | None = None,
    ) -> _run.Completed:
        """Approves a command, runs it confined with an empty input, and masks its output.

        With a journal, `undo` takes back what it changed.

        Args:
            command: A shell command, a list of arguments, or the path of a program.
            confine: "full" hides secrets and limits writes, "writes" only limits writes, and "none" only approves.
            dotenv: Whether the command can read the project's dotenv files. By default it can, unless a policy says no.
            timeout: Stop it after this many seconds. Time spent waiting for a person does not count.
            cwd: The folder to start in.
            env: Variables to add.
            inherit_secrets: If false, the guard's variables that hold a secret, such as API keys, are left out.
            ask: Takes the place of the guard's, for this command.
            cancel: Stop it when this is set.

        Raises:
            CommandRefused: If it was not started.
        """
        words, variables = self.command()
        if not inherit_secrets:
            variables = {name: value for name, value in variables.items() if name not in self._secret_variables}
        approver = _run.Approver(ask) if ask else self._approver
        words += [] if "--mask" in words else ["--mask"]
        level = _checked(confine) or self._confine
        words += ["--json", "run", *([f"--confine={level}"] if level else [])]
        words += ["--channel=ask" if approver else "--channel=tell"]
        words += {None: [], True: ["--dotenv"], False: ["--hide-dotenv"]}[dotenv]
        words += ["--no-checkpoint"] * (not self._checkpoints)
        if isinstance(command, os.PathLike):
            command = [self._cwd / (cwd or "") / command]
        command = command if isinstance(command, str) else [os.fspath(word) for word in command]
        added = env or {}
        words += ["--", *_run.command_words(command, None if cwd is None else str(self._cwd / cwd), added)]
        variables |= {name: added[name] for name in added if not name.startswith(_run.GUARD_VARIABLES)}
        return _run.Run(timeout, cancel, approver).execute(words, variables, self._cwd)

    @functools.cached_property
    def _secret_variables(self) -> set[str]:
        texts = {name: os.fsencode(value).decode(errors="replace") for name, value in self.command()[1].items()}
        return {name for name, text in texts.items() if self.mask(text) != text}

    def command(self) -> tuple[builtins.list[str], dict[str, str]]:
        """The words and variables that start the native command as this guard is set up, in `cwd`.

        Add a subcommand, such as `mcp`. A guard with a read root raises `OSError`.
        """
        if self._is_dry:
            raise ValueError("a dry run starts no command; use check_command")
        words, variables = self._native.command()
        return words, dict(variables)


class _Stream(io.RawIOBase):
    def __init__(self, reader: _native.Reader) -> None:
        self._reader: _native.Reader | None = reader

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._reader is None:
            raise ValueError("read of a closed file")
        data = self._reader.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._reader = None
        super().close()


def _absolute(path: StrPath) -> str:
    """Unlike `os.path.abspath`, it leaves `..` for the resolver, which follows links first."""
    return os.path.join(os.getcwd(), os.path.expanduser(path))


def _absolute_paths(name: str, paths: Paths) -> list[str]:
    if paths is None:
        return []
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed or "" in listed:
        raise ValueError(f"{name} is empty; pass None for no limit")
    return [_absolute(path) for path in listed]


def _checked(confine: Confine | None) -> Confine | None:
    if confine not in (None, "full", "writes", "none"):
        raise ValueError(f"confine must be 'full', 'writes' or 'none', not {confine!r}")
    return confine


def _bytes(content: str | bytes | bytearray | memoryview) -> bytes:
    if isinstance(content, str):
        return content.encode()
    return content if isinstance(content, bytes) else memoryview(content).tobytes()


def _which(which: Which, and_later: bool) -> tuple[str, int]:
    if isinstance(which, int):
        return ("to" if and_later else "id", which)
    if and_later:
        raise ValueError("and_later needs a change's id")
    return (which, 0)


def _receipt(text: str) -> Receipt:
    return load_receipt(json.loads(text))


def _receipts(text: str) -> list[Receipt]:
    return [load_receipt(fields) for fields in json.loads(text)]
