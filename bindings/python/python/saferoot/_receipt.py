"""What really happened to a path."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ._errors import from_fields
from ._records import Plain, load


@dataclass(frozen=True)
class Receipt(Plain):
    """The outcome of one change. It is true if the change landed, or would have in a dry run."""

    status: Literal["verified", "refused", "failed", "mismatch", "dry-run"]
    path: Path
    action: str
    footer: str
    """One line that says what happened. Show it to the model and the user."""
    bytes: int | None
    sha256: str | None
    notes: list[str]
    diff: str | None
    id: int | None
    """The change's number in the journal."""
    code: str | None
    """The stable name of a failure, such as "no-match"."""
    error: OSError | None = field(compare=False, repr=False)

    def raise_for_status(self) -> "Receipt":
        """Raises the refusal or failure, if there was one."""
        if self.error:
            raise self.error
        return self

    def __bool__(self) -> bool:
        return self.error is None

    def __str__(self) -> str:
        return self.footer


def load_receipt(fields: dict[str, Any]) -> Receipt:
    has_landed = fields["status"] in ("verified", "dry-run")
    return load(Receipt, fields if has_landed else fields | {"error": from_fields(fields)})
