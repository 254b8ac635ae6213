"""Turns the library's refusals and failures into Python's exceptions."""

import errno
import json
import os
from typing import Any

from ._records import Decision, Judgement, load


class Refused(PermissionError):
    """The policy said no, so trying again will not help. The message has the rule and the remedy."""

    decision: Decision | None = None
    """The verdict on the path. A refused command has none."""


class CommandRefused(Refused):
    """A command was not started: it was denied or not approved, or its confinement cannot be had."""

    judgement: Judgement | None = None


class Conflict(OSError):
    """The file is not what the caller expected, or it changed during the operation."""


ERRNOS = {
    "not-found": errno.ENOENT,
    "already-exists": errno.EEXIST,
    "permission-denied": errno.EACCES,
    "read-only": errno.EROFS,
    "no-space": errno.ENOSPC,
    "not-empty": errno.ENOTEMPTY,
    "busy": errno.EBUSY,
    "too-large": errno.EFBIG,
    "cancelled": errno.ECANCELED,
    "unsupported": errno.ENOTSUP,
    **dict.fromkeys(
        ["no-match", "ambiguous", "no-change", "invalid-input", "config", "masked", "hidden", "uncertain"], errno.EINVAL
    ),
}


def from_json(text: str) -> OSError:
    """Called by the native module."""
    return from_fields(json.loads(text))


def from_fields(fields: dict[str, Any]) -> OSError:
    """For the JSON of an error, or of a receipt that holds one."""
    reason, path, verdict = fields["reason"] or "", fields["path"], fields.get("verdict")
    if verdict == "special-file" and os.path.isdir(fields["resolved"] or ""):
        return IsADirectoryError(errno.EISDIR, reason, path)
    if verdict != "protected" and reason.rstrip(".").endswith("is not a directory"):
        return NotADirectoryError(errno.ENOTDIR, reason, path)
    if verdict:
        decision = load(Decision, fields)
        refused = Refused(errno.EACCES, decision.explanation, path)
        refused.decision = decision
        return refused
    if fields["code"] == "conflict":
        return Conflict(errno.ESTALE, reason, path)
    # OSError picks the subclass for the number.
    return OSError(ERRNOS.get(fields["code"], errno.EIO), reason, path)


def from_run(fields: dict[str, Any]) -> OSError:
    """For what `run` reports in place of starting a command."""
    if "command" not in fields:
        return from_fields(fields)
    refused = CommandRefused(fields["reason"])
    refused.judgement = load(Judgement, fields)
    return refused
