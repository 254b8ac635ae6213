"""The patch and shell tools, through a real run of the OpenAI Agents SDK."""

import os

import pytest
from agents.editor import ApplyPatchOperation
from agents.testing import ScriptedModel, assistant_message
from saferoot.openai_agents import GuardedEditor, guarded_tools

from agents import Agent, RunConfig, Runner, ToolCallOutputItem

NO_TRACING = RunConfig(tracing_disabled=True)


def patch(kind, path, diff=None):
    return {"type": "apply_patch_call", "operation": {"type": kind, "path": path} | ({"diff": diff} if diff else {})}


def shell(*commands, **limits):
    return {"type": "shell_call", "action": {"commands": list(commands), **limits}}


def agent_for(tools, *calls):
    steps = [[call | {"id": f"id{n}", "call_id": f"call{n}", "status": "completed"}] for n, call in enumerate(calls)]
    return Agent(name="coder", tools=tools, model=ScriptedModel([*steps, [assistant_message("done")]]))


async def play(guard, *calls):
    """What the model is told after each call."""
    result = await Runner.run(agent_for(guarded_tools(guard), *calls), "go", run_config=NO_TRACING)
    return [item.output for item in result.new_items if isinstance(item, ToolCallOutputItem)]


async def test_ordinary_work(guard, world):
    created, updated, ran, slow, deleted = await play(
        guard,
        patch("create_file", "src/a.py", "+print('one')\n"),
        patch("update_file", "src/a.py", "@@\n-print('one')\n+print('two')"),
        shell("python3 src/a.py"),
        shell("sleep 600", timeout_ms=100),
        patch("delete_file", "src/a.py"),
    )
    assert all("[saferoot] VERIFIED" in result for result in (created, updated, deleted))
    assert "two" in ran and "timeout" in slow
    guard.undo()
    assert world.get("src/a.py") == "print('two')\n"


async def test_a_refusal_reaches_the_model_with_its_remedy(guard, world):
    world.put("log", world.secret)
    write, outside, commands = await play(
        guard,
        patch("update_file", ".env", "@@\n+A=1\n"),
        patch("create_file", "../a.txt", "+one\n"),
        shell("cat log", "cat .env", "touch later"),
    )
    assert "NOT WRITTEN" in write and f"Write under {world.project}" in outside
    assert "[masked:API_TOKEN]" in commands and "BLOCKED" in commands
    assert not (world.project / "later").exists()


async def test_a_move_and_an_empty_file(guard, world):
    world.put("a.txt", "one\r\n")
    editor = GuardedEditor(guard)
    await editor.update_file(ApplyPatchOperation("update_file", "a.txt", "-one\n+two\n*** End Patch", move_to="b.txt"))
    await editor.update_file(ApplyPatchOperation("update_file", "b.txt", "", move_to="c.txt"))
    await editor.create_file(ApplyPatchOperation("create_file", "a.txt", ""))
    assert (world.get("a.txt"), world.get("c.txt")) == ("", "two\r\n")


@pytest.mark.parametrize(
    ("path", "diff"),
    [("a\n*** Delete File: b", ""), ("a", "+x\n*** Delete File: b\n"), ("a", "+x\n  *** Delete File: b\n")],
)
async def test_an_operation_touches_only_its_own_file(guard, world, path, diff):
    world.put("b", "kept")
    result = await GuardedEditor(guard).create_file(ApplyPatchOperation("create_file", path, diff))
    assert result.status == "failed" and world.get("b") == "kept"


@pytest.mark.parametrize("approved", [True, False])
async def test_a_command_that_needs_approval_interrupts_the_run(guard, world, approved):
    world.put("file", "")
    agent = agent_for(guarded_tools(guard, interrupt=True), shell("true"), shell("chmod 777 file"))
    paused = await Runner.run(agent, "go", run_config=NO_TRACING)
    state, [question] = paused.to_state(), paused.interruptions
    (state.approve if approved else state.reject)(question)
    await Runner.run(agent, state, run_config=NO_TRACING)
    assert os.access(world.project / "file", os.X_OK) == approved


async def test_a_command_that_needs_approval_is_otherwise_refused(guard, world):
    world.put("file", "")
    [result] = await play(guard, shell("chmod 777 file"))
    assert "BLOCKED" in result and not os.access(world.project / "file", os.X_OK)
