"""The plugin inside real Hermes."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hermes_turn import Machine

SECRET = "hunter2-s3cr3t"


@pytest.fixture
def machine():
    # Not in /tmp, where commands may always write.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        machine = Machine(Path(folder).resolve())
        machine.saferoot = shutil.copy(os.environ["SAFEROOT"], machine.base)
        (machine.project / ".env.local").write_text(f"NOTE={SECRET}\n")
        yield machine
        machine.model.shutdown()
        machine.model.server_close()


def patch(*lines):
    return "patch", {"mode": "patch", "patch": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


def test_hermes_own_tools_obey_the_policy(machine):
    machine.run(machine.saferoot, "install", "hermes", "--root", ".")
    calls = {
        "write": ("write_file", {"path": "a.txt", "content": "one\nNOTE\n"}),
        "replace": ("patch", {"path": "a.txt", "old_string": "one", "new_string": "1"}),
        "read": ("read_file", {"path": "a.txt"}),
        "write secret": ("write_file", {"path": ".env", "content": "K=1"}),
        "patch secret": ("patch", {"path": ".env.local", "old_string": "NOTE", "new_string": "N"}),
        "cat secret": ("terminal", {"command": "cat .env.local"}),
        "search": ("search_files", {"pattern": "NOTE", "context": 1}),
        "half refused": patch("*** Add File: b.txt", "+b", "*** Add File: ../outside.txt", "+x"),
        "only we ask": ("terminal", {"command": "git stash drop no-such-stash"}),
        "cd in": ("terminal", {"command": "mkdir sub && cd sub"}),
        "patch in": patch("*** Add File: c.txt", "+c"),
        "cd out": ("terminal", {"command": "cd ../.."}),
        "patch out": patch("*** Add File: d.txt", "+d"),
    }
    turn = machine.turn(list(calls.values()))
    results = dict(zip(calls, map(json.loads, turn.results), strict=True))

    assert "VERIFIED created" in results["write"]["footer"]
    assert results["replace"]["success"]
    assert "1|1" in results["read"]["content"]
    assert [match["content"] for match in results["search"]["matches"]] == ["1", "NOTE"]
    for refused in ("write secret", "patch secret", "cat secret", "half refused", "only we ask", "patch out"):
        assert results[refused]["error"], refused
    assert SECRET not in "".join(turn.results)
    written = {
        str(path.relative_to(machine.base)) for path in machine.base.rglob("*.txt") if "home" not in path.parts[4:5]
    }
    assert written == {"project/a.txt", "project/sub/c.txt"}
    footer = turn.reply.partition("[saferoot] 5 file changes did not land")[2]
    assert all(name in footer for name in (".env", "b.txt", "outside.txt", "d.txt")), turn.reply


def test_results_are_masked_and_dotenv_keys_can_be_set(machine):
    value = "t9Kq2mXw7Rb4Zc1v"
    (machine.project / ".env.local").write_text(f"SIGNER={value}\n")
    (machine.project / ".env.example").write_text("PORT=\n")
    (machine.project / "ci.yml").write_text(f"signer: {value}\n")
    machine.run(machine.saferoot, "install", "hermes", "--root", ".")
    shown = [
        ("read_file", {"path": "ci.yml"}),
        ("search_files", {"pattern": "signer"}),
        ("terminal", {"command": "grep -r SIGNER= .; exit 1"}),
        ("patch", {"path": "ci.yml", "old_string": "signer:", "new_string": "by:"}),
        ("todo", {"todos": [{"id": "1", "content": value, "status": "pending"}]}),
    ]
    changes = [
        ("write_file", {"path": "ci.yml", "content": "by: [masked:SIGNER]\n"}),
        ("env_keys", {"path": ".env.local"}),
        ("set_env", {"path": ".env.local", "key": "PORT", "value": "80"}),
        ("set_env", {"path": ".env.local", "key": "SALT", "generate": 16}),
        ("set_env", {"path": ".env", "key": "A", "value": "1"}),
    ]
    turn = machine.turn(shown + changes)

    assert all("[masked:SIGNER]" in result for result in turn.results[:5]), turn.results
    assert value not in "".join(turn.results)
    overwrite, keys, port, salt, refused = map(json.loads, turn.results[5:])
    assert "would replace the real value" in overwrite["error"]
    assert (keys["keys"], keys["missing"]) == (["SIGNER"], ["PORT"])
    assert "added" in port["footer"]
    assert salt["success"]
    assert "NOT WRITTEN" in refused["error"]
    assert (machine.project / ".env.local").read_text().startswith(f"SIGNER={value}\nPORT=80\nSALT=")
    assert (machine.project / "ci.yml").read_text() == f"by: {value}\n"


def test_a_clean_or_silent_reply_gets_no_footer(machine):
    machine.run(machine.saferoot, "install", "hermes")
    assert "saferoot" not in machine.turn([("write_file", {"path": "a.txt", "content": ""})]).reply
    assert machine.turn([("write_file", {"path": ".env", "content": ""})], "[SILENT]").reply.strip() == "[SILENT]"


def test_without_the_binary_nothing_is_written(machine):
    machine.run(machine.saferoot, "install", "hermes")
    Path(machine.saferoot).unlink()
    turn = machine.turn([("write_file", {"path": "a.txt", "content": "x"}), ("terminal", {"command": "touch a.txt"})])
    assert all("BLOCKED" in result and "No such file" in result for result in turn.results), turn.results
    assert not (machine.project / "a.txt").exists()


def test_a_confined_script_cannot_leave_the_root(machine):
    machine.run(machine.saferoot, "install", "hermes", "--root", ".", "--confine")
    script = f"open({str(machine.base / 'outside.txt')!r}, 'w')"
    turn = machine.turn(
        [
            ("write_file", {"path": "sub/escape.py", "content": script}),
            ("terminal", {"command": "cd sub # it's a comment"}),
            ("terminal", {"command": "python3 escape.py"}),
        ]
    )
    result = json.loads(turn.results[2])
    assert result["exit_code"] == 1
    assert "Read-only file system" in result["output"]
    assert not (machine.base / "outside.txt").exists()


def test_hermes_reads_what_config_set_wrote(machine):
    patterns = ["*curl*|*sh*", "off", "no", "1:30", "y", "a: b"]
    machine.run(machine.saferoot, "config", "set", "approvals.deny", json.dumps(patterns))
    assert json.loads(machine.run(os.environ["HERMES"], "config", "get", "approvals.deny", "--json")) == patterns
