"""The pydantic-ai workspace, through a real agent and through pydantic-ai's own suite."""

import os
import re
import shutil

import pytest
import saferoot
from pydantic_ai import Agent, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite
from pydantic_ai_harness.file_system import FileSystem
from pydantic_ai_harness.shell import Shell
from saferoot.pydantic_ai import GuardedShellBackend, GuardedWorkspace


async def play(capabilities, *calls, tools=()):
    """What the model is told after each call."""
    pending, told = list(calls), []

    def model(messages, info):
        told.append(str(messages[-1].parts[-1].content))
        if not pending:
            return ModelResponse([TextPart("done")])
        name, arguments = pending.pop(0)
        return ModelResponse([ToolCallPart(name, arguments(told) if callable(arguments) else arguments)])

    await Agent(FunctionModel(model), capabilities=capabilities, tools=tools).run("go")
    return told[1:]


@pytest.mark.parametrize("commands", [True, False])
async def test_file_tools(guard, world, commands):
    made, written, edited, *looks, info = await play(
        [GuardedWorkspace(guard, commands=commands), FileSystem()],
        ("create_directory", {"path": "src"}),
        ("write_file", {"path": "src/a.py", "content": "print('one')\n"}),
        ("edit_file", {"path": "src/a.py", "old_text": "one", "new_text": "two"}),
        ("list_directory", {"path": "src"}),
        ("find_files", {"pattern": "**/*.py"}),
        ("search_files", {"pattern": "two"}),
        ("file_info", {"path": "src/a.py"}),
    )
    assert all("[saferoot] VERIFIED" in result for result in (made, written, edited))
    assert all("a.py" in result and "[saferoot]" not in result for result in [*looks, info]), [*looks, info]
    assert world.get("src/a.py") == "print('two')\n"


async def test_a_run_is_a_turn_and_outlives_its_refusals(world):
    guard = saferoot.Guard.project(world.project, env=world.env)
    world.put("ci.yml", f"key: {world.secret}\nn: 1\n")
    parts = [GuardedWorkspace(guard), FileSystem()]
    await play(parts, ("edit_file", {"path": "ci.yml", "old_text": "n: 1", "new_text": "n: 2"}))
    told = await play(
        parts, *[("write_file", {"path": path, "content": "x"}) for path in ("../a", "../b", ".env", "c")]
    )
    assert all("NOT WRITTEN" in text for text in told[:3]) and "3 file changes" in guard.footer()
    guard.undo("turn")
    assert world.get("ci.yml") == f"key: {world.secret}\nn: 2\n" and not (world.project / "c").exists()


async def test_a_command_can_be_undone(guard, world):
    [ran] = await play([GuardedWorkspace(guard), Shell()], ("run_command", {"command": "echo one | tee a.txt"}))
    assert "one" in ran and "[saferoot]" in ran
    guard.undo()
    assert not (world.project / "a.txt").exists()


@pytest.mark.parametrize("persist_cwd", [False, True])
@pytest.mark.parametrize("tool", ["run_command", "start_command"])
async def test_the_models_own_command_is_judged_once(world, tool, persist_cwd):
    world.put("file", "")
    answers, asked = ["deny", "once"], []
    guard = world.guard(ask=lambda question: asked.append(question.command) or answers.pop(0))
    capabilities = [GuardedWorkspace(guard), Shell(persist_cwd=persist_cwd)]
    [denied] = await play(capabilities, (tool, {"command": "chmod 777 file"}))
    assert "BLOCKED" in denied and not os.access(world.project / "file", os.X_OK)
    allowed = await play(capabilities, (tool, {"command": "echo one"}), (tool, {"command": "chmod 777 file"}))
    assert "BLOCKED" not in str(allowed) and asked == ["chmod 777 file"] * 2


async def test_a_background_job(guard):
    def job(told):
        return {"command_id": re.search(r"[0-9a-f]{32}", told[1])[0]}

    _, running, stopped = await play(
        [GuardedWorkspace(guard), Shell()],
        ("start_command", {"command": "sleep 60"}),
        ("check_command", job),
        ("stop_command", job),
    )
    assert "running" in running and "stopped" in stopped


async def test_refusals_reach_the_model_and_do_not_end_the_run(guard, world):
    world.put(".git/config", "")
    *reads, write, command = await play(
        [GuardedWorkspace(guard), FileSystem(read_only_patterns=[]), Shell()],
        *[("read_file", {"path": ".env"})] * 5,
        ("write_file", {"path": ".git/config", "content": "x"}),
        ("run_command", {"command": "cat .env"}),
    )
    assert all("NOT READ" in read and guard.check(".env", "read").remedy in read for read in reads)
    assert "NOT WRITTEN" in write and guard.check(".git/config").explanation.split(". ")[-1] in write
    assert "BLOCKED" in command


async def test_a_copy_of_a_secret_is_masked_and_kept(guard, world):
    world.put("a.py", f"port = 1\nkey = '{world.secret}'\n")
    *shown, overwritten, _ = await play(
        [GuardedWorkspace(guard), FileSystem()],
        ("read_file", {"path": "a.py"}),
        ("search_files", {"pattern": "key"}),
        ("write_file", {"path": "a.py", "content": "port = 3\nkey = '[masked:API_TOKEN]'\n"}),
        ("edit_file", {"path": "a.py", "old_text": "port = 1", "new_text": "port = 2"}),
    )
    assert all("[masked:API_TOKEN]" in result for result in shown), shown
    assert "NOT WRITTEN" in overwritten
    assert world.get("a.py") == f"port = 2\nkey = '{world.secret}'\n"


async def test_a_read_and_then_a_write_keeps_a_rivals_change(guard, world):
    async def shout(ctx: RunContext) -> str:
        text = await ctx.workspace.read_text("a.txt")
        world.put("a.txt", "rival")
        await ctx.workspace.write_text("a.txt", text.upper())
        return "done"

    world.put("a.txt", "one")
    [result] = await play([GuardedWorkspace(guard)], ("shout", {}), tools=[shout])
    assert "NOT WRITTEN" in result and world.get("a.txt") == "rival"


class TestVendorSuite(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, world):
        return GuardedShellBackend(world.guard())

    @pytest.fixture
    def attach_backend(self, world):
        return lambda ref: GuardedShellBackend(world.guard(cwd=ref.id))

    @pytest.fixture
    def destructive_backend(self, world):
        return lambda: GuardedShellBackend(world.guard())

    @pytest.fixture
    def destroy_environment(self, world):
        async def destroy(backend):
            shutil.rmtree(world.project)

        return destroy
