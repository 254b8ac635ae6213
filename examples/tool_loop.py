"""A whole tool loop, with a scripted model in the place of a real one."""

import json
import tempfile
from typing import Any

import saferoot

Json = dict[str, Any]
SCRIPT = [
    ("read_text_file", {"path": ".env"}),
    ("write_file", {"path": "notes/today.md", "content": "Ship it.\n"}),
    ("write_file", {"path": "../report.md", "content": "Done.\n"}),
]


def model(messages: list[Json], tools: list[Json]) -> Json:
    """Answers in the form of OpenAI's Chat Completions."""
    step = len(messages) // 2
    if step == len(SCRIPT):
        return {"role": "assistant", "content": "I saved the notes and the report."}
    name, arguments = SCRIPT[step]
    call = {"id": str(step), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "tool_calls": [call]}


def main(guard: saferoot.Guard) -> None:
    tools = guard.tools()
    messages: list[Json] = [{"role": "user", "content": "Write today's notes, and a report."}]
    while "tool_calls" in (answer := model(messages, tools.openai())):
        messages.append(answer)
        for call in answer["tool_calls"]:
            result = tools.call(call["function"]["name"], call["function"]["arguments"])
            print(f"{call['function']['name']}: {result.text}")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result.text})

    # Whatever the model claims, the footer says what did not land.
    print(f"\nmodel: {answer['content']}\n{guard.footer(end_turn=True)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as journal:
        main(saferoot.Guard.project(project, journal=journal))
