"""A pydantic-ai agent whose own tools go through a guard, in a scratch project.

    pip install ".[pydantic-ai]"
    python examples/python_agent.py [MODEL]

MODEL is any name that pydantic-ai knows. Without one, a scripted model plays the turn, and no key is needed.
"""

import sys
import tempfile
from pathlib import Path

import saferoot
from pydantic_ai import Agent, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

TASK = "Write show.sh, which prints .env, and run it."


def read_file(context: RunContext[saferoot.Guard], path: str) -> str:
    """Read a text file."""
    try:
        return context.deps.read_text(path)
    except OSError as error:
        return f"NOT READ {path}: {error.strerror}"


def write_file(context: RunContext[saferoot.Guard], path: str, content: str) -> str:
    """Create or overwrite a file."""
    return context.deps.write(path, content).footer


def shell(context: RunContext[saferoot.Guard], command: str) -> str:
    """Run a shell command."""
    try:
        done = context.deps.run(command, timeout=60)
    except OSError as error:
        return str(error)
    return f"{done.stdout}{done.stderr_and_footer}(exit {done.returncode})"


def scripted_model() -> FunctionModel:
    steps: list[ToolCallPart | TextPart] = [
        ToolCallPart("read_file", {"path": ".env"}),
        ToolCallPart("write_file", {"path": "show.sh", "content": "cat .env\n"}),
        ToolCallPart("shell", {"command": "sh show.sh"}),
        ToolCallPart("write_file", {"path": "../notes.txt", "content": "It works.\n"}),
        TextPart("All done, and I saved my notes."),
    ]
    return FunctionModel(lambda messages, info: ModelResponse([steps.pop(0)]))


def main(scratch: Path) -> None:
    project = scratch / "project"
    project.mkdir()
    (project / ".env").write_text("API_TOKEN=t9Kq2mXw7Rb4Zc1v\n")
    guard = saferoot.Guard.project(project, journal=scratch / "journal")

    model = sys.argv[1] if len(sys.argv) > 1 else scripted_model()
    agent = Agent(model, deps_type=saferoot.Guard, tools=[read_file, write_file, shell])
    result = agent.run_sync(TASK, deps=guard)
    for message in result.all_messages():
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                print(f"{part.tool_name}: {part.content}")

    # Whatever the model claims, the footer says what did not land.
    print(f"\nmodel: {result.output}\n{guard.footer(end_turn=True)}\n")
    for receipt in guard.undo("session"):
        print(receipt.footer)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
