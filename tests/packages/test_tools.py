"""A project's guard, its tool set, and its calls from asyncio."""

import asyncio
import json
import os

import pytest
import saferoot


@pytest.fixture
def guard(world):
    return saferoot.Guard.project(world.project, env=world.env)


def test_a_projects_guard_makes_the_safe_choices(guard, world):
    world.put("log", f"sent {world.secret}\n")
    world.put("a.py", "one\ntwo\nthree\nfour\n")
    text, sha256 = guard.read_text_with_hash("log")
    assert text == "sent [masked:API_TOKEN]\n" and guard.write("log", "", expect_sha256=sha256)
    assert not guard.write("../b", "x") and not guard.write("a.py", "one\n# ... rest unchanged ...\n")
    assert guard.why().status == "failed" and json.dumps(guard.why().to_dict())
    assert guard.write("a.py", "one\n# ... rest unchanged ...\n", force=True) and guard.undo()
    assert guard.run("touch made", confine="none").footer and guard.undo() and not (world.project / "made").exists()
    with pytest.raises(FileNotFoundError):
        saferoot.Guard.project(world.project / "absent", env=world.env)


@pytest.mark.parametrize(
    "arguments",
    ["{", "[]", {"path": object()}, {"path": "a", "content": "\ud83d"}, '{"path": "a", "content": "\ud83d"}', None],
    ids=range(6),
)
def test_a_call_with_bad_arguments_is_a_result_and_in_the_footer(guard, arguments):
    assert guard.tools().call("write_file", arguments).is_error and "NOT WRITTEN" in guard.footer()


def test_half_a_character_gives_a_receipt(guard):
    assert not any([guard.write("a", "\ud83d"), guard.edit("b", "x", "\ud83d"), guard.mkdir("c\ud83d")])
    assert len(guard.footer().splitlines()) == 4 and guard.mask("\ud83d") == "\ufffd"


def test_another_environment_keeps_the_processs_safe_root(world, monkeypatch):
    monkeypatch.setenv("HERMES_WRITE_SAFE_ROOT", str(world.project / "inner"))
    assert not world.guard().write("a", "x")


def test_a_closed_guard_holds_no_descriptor(world):
    before = len(os.listdir("/dev/fd"))
    with world.guard(journal=world.base / "journal") as guard:
        assert guard.write("a", "x") and any((world.base / "journal").iterdir())
    assert len(os.listdir("/dev/fd")) == before


async def test_calls_from_asyncio(guard, world):
    waiting = saferoot.AsyncGuard(guard)
    assert (
        await waiting.write("a", "one") and (await guard.tools().acall("read_text_file", {"path": "a"})).text == "one"
    )
    with pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(waiting.run("sleep 1; touch late", confine="none"), 0.3)
    await asyncio.sleep(1.5)
    assert not (world.project / "late").exists()
