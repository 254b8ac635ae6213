"""The plain results of the verbs. Their fields are the keys of the command's `--json` output."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal, TypeVar

Access = Literal["read", "write"]
Kind = Literal["file", "directory", "link", "special"]
Answer = Literal["once", "session", "always", "category", "deny"]


class Plain:
    """What every result has in common."""

    def to_dict(self) -> dict[str, Any]:
        """Its fields, as `json.dumps` takes them."""
        return {name: _plain(value) for name, value in vars(self).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Plain):
        return value.to_dict()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value) if isinstance(value, Path | OSError) else value


@dataclass(frozen=True)
class Decision(Plain):
    """The policy's answer about a path. It is true if the access is allowed."""

    path: Path
    resolved: Path | None
    access: Access
    verdict: Literal["allow", "protected", "outside-root", "special-file", "invalid-path"]
    rule: str | None
    source: str | None
    locked: bool
    reason: str | None
    remedy: str | None
    trace: list[str]
    """The links that were followed, then the path that was reached."""

    @property
    def explanation(self) -> str:
        """The rule, the reason and the remedy."""
        rule = f"protected by rule {self.rule} ({self.source})." if self.verdict == "protected" else None
        return " ".join(part for part in (rule, self.reason, self.remedy) if part)

    def __bool__(self) -> bool:
        return self.verdict == "allow"


@dataclass(frozen=True)
class Entry(Plain):
    """One entry of a folder. A link is not followed, and a protected file has no size."""

    name: str
    kind: Kind
    bytes: int | None
    protected: bool


@dataclass(frozen=True)
class FileInfo(Plain):
    """What a path leads to."""

    path: Path
    kind: Kind
    bytes: int
    mode: int
    modified: datetime | None


@dataclass(frozen=True)
class Match(Plain):
    """A matching line, cut to 500 bytes. A search by name gives only the path."""

    path: Path
    line: int | None
    text: str | None


@dataclass(frozen=True)
class Found(Plain):
    """One page of matches, in order of path and line."""

    matches: list[Match]
    protected: int
    """How many protected files and folders were passed over."""
    next_offset: int | None
    problems: list[str]


@dataclass(frozen=True)
class EnvKeys(Plain):
    """What a dotenv file sets, with no part of any value."""

    path: Path
    keys: list[str]
    empty: list[str]
    missing: list[str]
    """The keys that the example file has and this one lacks."""
    unclear_lines: list[int]


@dataclass(frozen=True)
class Event(Plain):
    """One entry of the journal. `undo` and `diff` take its `id`."""

    id: int
    time: datetime
    session: str | None
    action: str
    status: str
    path: Path
    footer: str
    undone: bool
    reverts: int | None
    no_undo: str | None
    """Why the change cannot be taken back, or not whole."""
    detail: dict[str, Any]


@dataclass(frozen=True)
class Turn(Plain):
    """One turn of one session."""

    session: str | None
    has_ended: bool
    time: datetime
    files: list[Path]
    events: list[Event]
    number: int
    agent: str | None
    prompt: str | None


@dataclass(frozen=True)
class FileDiff(Plain):
    """What happened to one file. `note` says why a patch is empty. Bytes that are not UTF-8 appear as U+FFFD."""

    path: Path
    action: str
    patch: str
    added: int
    removed: int
    note: str | None


@dataclass(frozen=True)
class Rule(Plain):
    """One rule in force."""

    id: str
    paths: list[str]
    deny: list[Access]
    locked: bool
    reason: str
    remedy: str | None
    source: str


@dataclass(frozen=True)
class Roots(Plain):
    """Folders from one source. An access must fall inside every set that limits it."""

    source: str
    access: Access
    folders: list[Path]


@dataclass(frozen=True)
class Judgement(Plain):
    """A verdict on a shell command. It is true if the command needs no approval."""

    command: str
    verdict: Literal["allow", "ask-approval", "hardline-deny", "user-deny", "protected", "outside-root"]
    rule: str | None
    detail: str

    def __bool__(self) -> bool:
        return self.verdict == "allow"


@dataclass(frozen=True)
class Approval(Plain):
    """Whether a command may run now. It is true if so. A denial's message is written for the model."""

    is_granted: bool
    message: str
    judgement: Judgement

    def __bool__(self) -> bool:
        return self.is_granted


@dataclass(frozen=True)
class Question(Plain):
    """What to ask a person. Secrets in the command are masked."""

    command: str
    detail: str
    categories: list[str]
    """What "session" and "category" would approve."""
    protected_paths: list[str]
    """Show these: under `run`, a yes opens them for this command."""


Ask = Callable[[Question], Answer]
Record = TypeVar("Record")


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc)


# A field's name has one type in every record.
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "path": Path,
    "resolved": Path,
    "time": _time,
    "modified": _time,
    "files": lambda files: [Path(file) for file in files],
    "folders": lambda folders: [Path(folder) for folder in folders],
    "matches": lambda matches: [load(Match, match) for match in matches],
    "events": lambda events: [load(Event, event) for event in events],
    "judgement": lambda judgement: load(Judgement, judgement),
}


def load(record: type[Record], fields: dict[str, Any]) -> Record:
    values = {name: fields.get(name) for name in record.__annotations__}
    for name in values.keys() & _CONVERSIONS:
        if values[name] is not None:
            values[name] = _CONVERSIONS[name](values[name])
    return record(**values)
