"""An agent's whole set of file tools."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._records import Plain

Json = dict[str, Any]


def well_formed(text: str) -> str:
    """With U+FFFD for half a character, which `json.loads` can give."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@dataclass(frozen=True)
class ToolResult(Plain):
    """What a tool answers."""

    text: str
    """For the model. That of a change ends in its footer."""
    is_error: bool
    is_refusal: bool
    fields: Json
    """For programs: a receipt's fields, an error's, or a read's `sha256`."""
    media: Json | None
    """What `read_media_file` read, as a content block of MCP."""

    def __str__(self) -> str:
        return self.text


class Tools:
    """The MCP server's tools, as plain calls. `Guard.tools` makes a set.

    Results are masked and writes are careful, however the guard was built. `undo` and `diff` reach only what was done
    through this set.
    """

    def __init__(self, native: _native.Tools) -> None:
        self._native = native

    def read_only(self) -> "Tools":
        """The same set, less the tools that change things."""
        return Tools(self._native.read_only())

    def schemas(self) -> list[Json]:
        """Each tool's `name`, its `description`, and the JSON schema of its `parameters`."""
        return list(json.loads(self._native.schemas()))

    def openai(self) -> list[Json]:
        """The `tools` of a request to OpenAI's Chat Completions."""
        return list(json.loads(self._native.openai()))

    def anthropic(self) -> list[Json]:
        """The `tools` of a request to Anthropic's Messages."""
        return list(json.loads(self._native.anthropic()))

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Calls a tool with a mapping, or with the JSON text that the model sent. It never raises."""
        text, rest = self._native.call(well_formed(str(name)), _as_json(arguments))
        return ToolResult(**json.loads(rest) | {"text": text})

    async def acall(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """As `call`, in a thread."""
        return await asyncio.to_thread(self.call, name, arguments)


def _as_json(arguments: object) -> str:
    """What JSON cannot hold becomes text that the tool turns down, so that a change still gets its footer."""
    if isinstance(arguments, str):
        return arguments.encode(errors="backslashreplace").decode()
    try:
        return "" if arguments is None else json.dumps(arguments, default=_plain)
    except (TypeError, ValueError, RecursionError):
        return "null"


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    raise TypeError(type(value).__name__)
