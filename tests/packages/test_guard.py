"""The Python API."""

import errno
import hashlib
import io
import multiprocessing
import os
import pwd
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import saferoot


def test_changes_have_receipts_and_can_be_undone(guard, world):
    receipt = guard.write(Path("a/b.txt"), "one\n")
    assert (receipt.status, receipt.path, receipt.bytes) == ("verified", world.project / "a/b.txt", 4)
    assert receipt.sha256 == hashlib.sha256(b"one\n").hexdigest()
    assert str(receipt).startswith("[saferoot] VERIFIED created")
    assert "+two" in guard.edit("a/b.txt", "one", "two").diff
    assert guard.append("a/b.txt", b"three\n")
    assert guard.edit_many("a/b.txt", [("two", "2"), (b"three", b"3")])
    assert all(guard.patch("--- a/a/b.txt\n+++ b/a/b.txt\n@@ -1,2 +1,2 @@\n 2\n-3\n+4\n"))
    assert guard.copy("a", "c") and guard.move("c/b.txt", "d.txt") and guard.mkdir("e/f")
    assert guard.remove("a", recursive=True)
    assert guard.read_text("d.txt") == "2\n4\n"
    assert all(guard.undo(receipt.id, and_later=True))
    assert os.listdir(world.project) == [".env"]


def test_looking(guard, world):
    world.put("src/a.py", "one\ntwo\nthree\n")
    assert [(entry.name, entry.protected) for entry in guard.list()] == [(".env", True), ("src", False)]
    assert (guard.info("src/a.py").kind, guard.info("src/a.py").bytes) == ("file", 14)
    with guard.open("src/a.py", from_line=2, lines=1) as file:
        assert file.read() == b"two\n"
    found = guard.search("t[wh]|TOKEN")
    assert ([match.line for match in found.matches], found.protected) == ([2, 3], 1)
    assert [match.path.name for match in guard.search(glob="*.py").matches] == ["a.py"]
    assert guard.check("src/a.py") and guard.check_remove("src") and guard.check_move("src", "lib")
    assert guard.check(".env.local") and guard.check(".env.local", "read").verdict == "protected"
    assert "ssh" in [rule.id for rule in guard.rules()]
    assert guard.roots()[0].folders == [world.project]


def test_history(world):
    guard = world.guard(session="s")
    guard.write("a.txt", "one\n")
    guard.write("../b.txt", "one\n")
    assert [event.status for event in guard.log(since=datetime.now() - timedelta(hours=1))] == ["verified", "refused"]
    assert guard.why().detail["verdict"] == "outside-root"
    assert [(diff.path.name, diff.added) for diff in guard.diff()] == [("a.txt", 1)]
    assert guard.status()[0].files == [world.project / "a.txt"]
    assert guard.with_session("other").footer() == ""
    assert "NOT WRITTEN" in guard.footer(end_turn=True)
    assert guard.footer() == ""


def test_dotenv_files_and_masking(guard, world):
    assert guard.set_env(".env.local", "A", "1") and guard.generate_env(".env.local", "B")
    assert guard.unset_env(".env.local", "A")
    assert guard.env_keys(".env.local").keys == ["B"]
    world.put("log", world.secret)
    assert guard.read_text("log") == world.secret
    assert guard.masking().read_text("log") == world.guard(mask=True).read_text("log") == "[masked:API_TOKEN]"


def test_a_dry_run_changes_and_starts_nothing(guard, world):
    assert guard.dry_run().write("a.txt", "one").status == "dry-run"
    with pytest.raises(ValueError, match="dry run"):
        guard.dry_run().run("touch a.txt")
    assert not (world.project / "a.txt").exists()


def test_a_refusal_names_its_rule(guard):
    with pytest.raises(PermissionError, match="protected by rule") as raised:
        guard.read_bytes(".env")
    assert isinstance(raised.value, saferoot.Refused) and raised.value.decision.verdict == "protected"
    receipt = guard.write("../a.txt", "one")
    assert not receipt and receipt.status == "refused"
    with pytest.raises(saferoot.Refused, match="Write under"):
        receipt.raise_for_status()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda guard: guard.read_text("missing"), FileNotFoundError),
        (lambda guard: guard.read_text("folder"), IsADirectoryError),
        (lambda guard: guard.read_text("file/child"), NotADirectoryError),
        (lambda guard: guard.list("file"), NotADirectoryError),
        (lambda guard: guard.write("file", "", new=True).raise_for_status(), FileExistsError),
        (lambda guard: guard.write("file", "", expect_sha256="0" * 64).raise_for_status(), saferoot.Conflict),
        (lambda guard: guard.read_text("a\0b"), OSError),
        (lambda guard: guard.read_text(None), TypeError),
        (lambda guard: guard.write("file", 1), TypeError),
        (lambda guard: guard.write("file", io.StringIO("text")), TypeError),
        (lambda guard: guard.check("file", "execute"), ValueError),
        (lambda guard: guard.undo("all"), ValueError),
        (lambda guard: guard.run([]), ValueError),
        (lambda guard: guard.run("true", confine="most"), ValueError),
        (lambda guard: saferoot.Guard([]), ValueError),
    ],
)
def test_errors_are_the_usual_ones(guard, world, call, expected):
    world.put("folder/a", "")
    world.put("file", "kept")
    with pytest.raises(expected):
        call(guard)
    assert world.get("file") == "kept"


def test_a_broken_policy_builds_no_guard(world):
    world.put("protected-paths.toml", "[[rule]\n")
    with pytest.raises(OSError, match="protected-paths.toml") as raised:
        world.guard()
    assert raised.value.errno == errno.EINVAL


def test_a_name_that_is_not_utf8(guard, world):
    name = os.fsdecode(b"caf\xe9")
    assert guard.write(name, "one")
    assert guard.read_text(name) == world.get(name) == "one"


def test_the_package_is_protected_as_the_program_is(world):
    guard = saferoot.Guard(env=world.env)
    for path in (saferoot.__file__, saferoot._native.__file__, saferoot.find_program()):
        assert (guard.check(path).rule, guard.check(path).locked) == ("guard", True)


def test_no_home_variable_still_has_the_home_rules():
    credentials = Path(pwd.getpwuid(os.getuid()).pw_dir, ".aws/credentials")
    assert saferoot.Guard(env={}).check(credentials, "read").verdict == "protected"


def edit_lines(guard, numbers):
    for number in numbers:
        guard.edit("shared", f"<old {number}>", f"<new {number}>").raise_for_status()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_lose_no_edit(guard, world):
    world.put("shared", "".join(f"<old {number}>\n" for number in range(80)))
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=edit_lines, args=(guard, range(first, 80, 8))) for first in range(4)]
    with ThreadPoolExecutor() as pool:
        threads = [pool.submit(edit_lines, guard, range(first, 80, 8)) for first in range(4, 8)]
        for child in children:
            child.start()
        for child in children:
            child.join()
    assert [child.exitcode for child in children] + [thread.exception() for thread in threads] == [0] * 4 + [None] * 4
    assert "old" not in world.get("shared")
    assert len(guard.log(status="verified")) == 80


def test_other_threads_run_during_a_call(guard, world):
    reading, writing = os.pipe()
    with open(reading, "rb") as source, ThreadPoolExecutor() as pool:
        slow = pool.submit(guard.write, "slow", source)
        assert guard.write("quick", "one")
        os.write(writing, b"streamed")
        os.close(writing)
        assert slow.result()
    assert world.get("slow") == "streamed"


def test_a_command_is_confined_masked_and_checkpointed(guard, world):
    world.put("job.sh", "cat .env; echo made > made; echo out > ../out; exit 7")
    hidden = guard.run("sh job.sh", dotenv=False)
    assert hidden.returncode == 7 and "API_TOKEN" not in hidden.stdout
    assert "made" in hidden.footer and not (world.base / "out").exists()
    guard.undo()
    assert not (world.project / "made").exists()
    assert guard.run(["sh", "job.sh"]).stdout == "API_TOKEN=[masked:API_TOKEN]\n"


def test_a_commands_words_folder_and_variables(world):
    world.put("a b/file", "")
    guard = world.guard(env=world.env | {"MY_API_KEY": world.secret[::-1]})
    assert guard.run(["printf", "%s", "$(x); '"], cwd="a b").stdout == "$(x); '"
    assert guard.run("ls; echo $A", cwd="a b", env={"A": "b"}).stdout == "file\nb\n"
    assert guard.run("echo ${#MY_API_KEY}").stdout == "20\n"
    assert guard.run("echo ${#MY_API_KEY}", inherit_secrets=False).stdout == "0\n"
    assert guard.run(["no-such-program"]).returncode == 127


def test_a_refused_command_raises(guard):
    assert guard.check_command("cat .env").verdict == "protected"
    assert not guard.approve("cat .env")
    with pytest.raises(saferoot.CommandRefused) as raised:
        guard.run("cat .env")
    assert raised.value.judgement.verdict == "protected"


@pytest.mark.parametrize(("answer", "questions"), [("once", 2), ("session", 1)])
def test_a_person_is_asked(world, answer, questions):
    asked = []
    world.put("file", "")
    with pytest.raises(saferoot.CommandRefused):
        world.guard().run("chmod 777 file")
    guard = world.guard(ask=lambda question: asked.append(question.command) or answer)
    assert guard.run("chmod 777 file").returncode == 0 and guard.approve("chmod 777 file")
    assert asked == ["chmod 777 file"] * questions


@pytest.mark.parametrize(("answer", "allows_another"), [("always", False), ("category", True)])
def test_always_saves_one_command_and_category_all_of_its_kind(world, answer, allows_another):
    assert world.guard(ask=lambda question: answer).approve("chmod 777 file")
    assert world.guard().approve("chmod 777 file")
    assert bool(world.guard().approve("chmod 777 other")) == allows_another


def test_a_protected_path_is_asked_about_each_time(world):
    asked = []
    guard = world.guard(ask=lambda question: asked.append(question.protected_paths) or "session")
    for _ in range(2):
        assert guard.run("echo {} > .mcp.json").returncode == 0
    assert asked == [[str(world.project / ".mcp.json")]] * 2


def test_a_path_is_run_as_a_program(guard, world):
    world.put("my tool", "#!/bin/sh\necho ran\n")
    (world.project / "my tool").chmod(0o755)
    assert guard.run(Path("my tool")).stdout == "ran\n"


def test_a_question_that_raises_runs_nothing(world):
    world.put("file", "")
    guard = world.guard(ask=lambda question: 1 / 0)
    for call in (guard.run, guard.approve):
        with pytest.raises(ZeroDivisionError):
            call("chmod 777 file")
    assert not os.access(world.project / "file", os.X_OK)


def test_a_stopped_command_can_be_undone(guard, world):
    class OnceMade(threading.Event):
        def is_set(self):
            return (world.project / "made").exists()

    assert guard.run("sleep 600", timeout=0.1).stopped == "timeout"
    assert guard.run("touch made; sleep 600", cancel=OnceMade()).stopped == "cancelled"
    guard.undo()
    assert not (world.project / "made").exists()
