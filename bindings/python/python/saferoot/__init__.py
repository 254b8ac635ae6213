"""Guarded, verified file tools and commands for AI agents.

    guard = saferoot.Guard.project(".")
    print(guard.write("a.txt", "one\\n").footer)
    guard.read_text(".env")  # raises saferoot.Refused
    guard.undo()

`saferoot.deepagents`, `saferoot.pydantic_ai`, `saferoot.openai_agents` and `saferoot.claude_agent_sdk` put a guard
behind those frameworks' tools.
"""

from . import _native
from ._async import AsyncGuard
from ._errors import CommandRefused, Conflict, Refused
from ._guard import Guard
from ._program import find_program
from ._receipt import Receipt
from ._records import (
    Answer,
    Approval,
    Decision,
    Entry,
    EnvKeys,
    Event,
    FileDiff,
    FileInfo,
    Found,
    Judgement,
    Match,
    Question,
    Roots,
    Rule,
    Turn,
)
from ._run import Completed
from ._tools import ToolResult, Tools

__version__: str = _native.VERSION

__all__ = [
    "Answer",
    "Approval",
    "AsyncGuard",
    "CommandRefused",
    "Completed",
    "Conflict",
    "Decision",
    "Entry",
    "EnvKeys",
    "Event",
    "FileDiff",
    "FileInfo",
    "Found",
    "Guard",
    "Judgement",
    "Match",
    "Question",
    "Receipt",
    "Refused",
    "Roots",
    "Rule",
    "ToolResult",
    "Tools",
    "Turn",
    "find_program",
]
