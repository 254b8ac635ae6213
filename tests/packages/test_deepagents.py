"""The deepagents back ends, through a real agent and through LangChain's own suite."""

import inspect

import pytest
from deepagents import FilesystemPermission, create_deep_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_tests.integration_tests import SandboxIntegrationTests
from saferoot.deepagents import GuardedBackend, GuardedShellBackend


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def play(backend, *calls, **options):
    """What the model is told after each call."""
    steps = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call{number}"}])
        for number, (name, arguments) in enumerate(calls)
    ]
    agent = create_deep_agent(Scripted(messages=iter([*steps, "done"])), backend=backend, **options)
    messages = agent.invoke({"messages": [("user", "go")]})["messages"]
    return [message.text for message in messages if isinstance(message, ToolMessage)]


def test_ordinary_work(guard, world):
    *_, listed, found, matched, ran, _ = play(
        GuardedShellBackend(guard),
        ("write_file", {"file_path": "/src/a.py", "content": "print('one')\n"}),
        ("edit_file", {"file_path": "/src/a.py", "old_string": "one", "new_string": "two"}),
        ("ls", {"path": "/src"}),
        ("glob", {"pattern": "**/*.py"}),
        ("grep", {"pattern": "two", "output_mode": "content"}),
        ("execute", {"command": "python3 src/a.py | tee out.txt"}),
        ("delete", {"file_path": "/src"}),
    )
    assert all("/src/a.py" in result for result in (listed, found, matched))
    assert ran.startswith("two\n") and "[saferoot]" in ran
    assert not (world.project / "src").exists()
    guard.undo()
    assert world.get("src/a.py") == "print('two')\n"


def test_notes_reach_the_model_and_each_run_is_a_turn(guard, world):
    world.put("a.json", '{"a": 1}')
    backend = GuardedBackend(guard)
    [edited] = play(backend, ("edit_file", {"file_path": "/a.json", "old_string": "}", "new_string": ""}))
    assert "VERIFIED" in edited and "JSON" in edited
    play(backend, *[("write_file", {"file_path": path, "content": "x"}) for path in ("/b", "/c", "/.env")])
    assert ".env" in guard.footer()
    guard.undo("turn")
    assert world.get("a.json") == '{"a": 1' and not any((world.project / name).exists() for name in "bc")


def test_a_refusal_reaches_the_model_with_its_remedy(guard, world):
    read, write, outside, command = play(
        GuardedShellBackend(guard, virtual_mode=False),
        ("read_file", {"file_path": f"{world.project}/.env"}),
        ("write_file", {"file_path": f"{world.project}/.env", "content": ""}),
        ("write_file", {"file_path": f"{world.base}/a.txt", "content": ""}),
        ("execute", {"command": "cat .env"}),
    )
    assert "NOT READ" in read and guard.check(".env", "read").remedy in read
    assert "NOT WRITTEN" in write and guard.check(".env").remedy in write
    assert f"Write under {world.project}" in outside
    assert "BLOCKED" in command


def test_a_copy_of_a_secret_is_masked_and_kept(guard, world):
    world.put("a.py", f"port = 1\nkey = '{world.secret}'\n")
    *shown, overwritten, _ = play(
        GuardedShellBackend(guard),
        ("read_file", {"file_path": "/a.py"}),
        ("grep", {"pattern": "key", "output_mode": "content"}),
        ("execute", {"command": "cat a.py"}),
        ("write_file", {"file_path": "/a.py", "content": "port = 3\nkey = '[masked:API_TOKEN]'\n"}),
        ("edit_file", {"file_path": "/a.py", "old_string": "port = 1", "new_string": "port = 2"}),
    )
    assert all("[masked:API_TOKEN]" in result for result in shown), shown
    assert "NOT WRITTEN" in overwritten
    assert world.get("a.py") == f"port = 2\nkey = '{world.secret}'\n"


def test_the_frameworks_own_limits_still_hold(guard, world):
    world.put("private/a.txt", "hidden")
    (world.home / "a.txt").write_text("hidden")
    (world.project / "inner").symlink_to("private")
    (world.project / "outer").symlink_to(world.home)
    denial = FilesystemPermission(operations=["read"], paths=["/private/**"], mode="deny")
    reads = [("read_file", {"file_path": path}) for path in ("/inner/a.txt", "/outer/a.txt")]
    inner, outer = play(GuardedBackend(guard), *reads, permissions=[denial])
    assert "permission denied" in inner and "hidden" not in outer
    assert "outside the root" in GuardedBackend(guard).read("/outer/a.txt").error


def test_context_lines_are_masked(guard, world):
    world.put("a.txt", f"one\n{world.secret}\nhit\nfour\n")
    [match] = GuardedBackend(guard).grep("hit", context_lines=1).matches
    assert match["context_before"] == [{"line": 2, "text": "[masked:API_TOKEN]"}]
    assert match["context_after"] == [{"line": 4, "text": "four"}]


def test_no_method_is_left_to_the_unguarded_base_classes():
    for name, method in inspect.getmembers(GuardedShellBackend, inspect.isfunction):
        # The async forms call the plain ones.
        if not name.startswith("_") and not inspect.iscoroutinefunction(method):
            assert method.__module__ == "saferoot.deepagents", name


# deepagents' own LocalShellBackend fails each of these too, mostly since the suite describes its remote sandboxes.
FAILED_BY_THE_BUILT_IN = {
    # It wants paths relative to the folder searched, folders among them, and a folder's name with no slash.
    "test_glob",
    "test_glob_basic_pattern",
    "test_glob_hidden_files_explicitly",
    "test_glob_with_character_class",
    "test_glob_with_directories",
    "test_glob_with_question_mark",
    "test_ls_lists_nested_directories",
    # It wants a relative path, a large image and an overwrite to fail.
    "test_download_error_invalid_path_relative",
    "test_upload_relative_path_returns_invalid_path",
    "test_aread_binary_file_1_mib_returns_error",
    "test_read_binary_file_1_mib_returns_error",
    "test_write_existing_file_fails",
    # It wants a page without its last line break.
    "test_aread_large_text_payload_paginated_roundtrip",
    "test_awrite_aread_adownload_large_text_with_escaped_content",
    "test_write_read_download_large_text_with_escaped_content",
}


@pytest.mark.filterwarnings("ignore:Class-scoped fixture")
class TestVendorSuite(SandboxIntegrationTests):
    @pytest.fixture(scope="class", autouse=True)
    def sandbox(self, class_world):
        type(self).sandbox_root_dir = str(class_world.project)
        # The suite clears folders by `rm -rf`, which needs approval.
        return GuardedShellBackend(class_world.guard(ask=lambda question: "once"), virtual_mode=False)

    @pytest.fixture(autouse=True)
    def expect_failure(self, request):
        if request.node.originalname in FAILED_BY_THE_BUILT_IN:
            request.applymarker(pytest.mark.xfail(reason="the built-in back end fails it too", strict=True))
