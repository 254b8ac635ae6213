"""The plugin only adds to what Hermes does."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from programs import HERMES

TOKEN = "ghp_" + "Zy7" * 12
PYTHON = Path(os.environ["HERMES"]).with_name("python")


def hermes(machine, calls):
    (machine.home / ".hermes").mkdir(exist_ok=True)
    HERMES.prepare(machine.home)
    done = subprocess.run(
        ["unshare", "--map-current-user", "--net", PYTHON, "-B", Path(__file__).with_name("hermes_calls.py")],
        input=json.dumps(list(calls.values())),
        cwd=machine.project,
        env=machine.env | {"TERMINAL_CWD": str(machine.project)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(calls, map(json.loads, done.stdout.splitlines()), strict=True))


def write(path, content):
    return "write_file", {"path": str(path), "content": content}


def replace(path, old, new):
    return "patch", {"path": path, "old_string": old, "new_string": new}


def patch(*lines):
    return "patch", {"mode": "patch", "patch": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


def terminal(command, **more):
    return "terminal", {"command": command, **more}


def test_nothing_that_hermes_refuses_masks_or_warns_of_is_lost(machine):
    files = {
        "ci.yml": f"token: {TOKEN}\n".encode(),
        "list.txt": b"red\ngreen\nblue\n",
        "plan.txt": b"first\n",
        "crlf.txt": b"\xef\xbb\xbfold\r\n",
        "quote.txt": "say “hello”\n".encode(),
        "gone.txt": b"x\n",
        "from.txt": b"x\n",
    }
    other_profile = machine.home / ".hermes/profiles/other/skills/a/SKILL.md"
    search = "search_files", {"pattern": "no such text"}
    # Each call, and the words by which Hermes refuses or warns.
    cases = {
        "search": (("search_files", {"pattern": "token", "path": str(machine.project)}), "ci.yml"),
        "read": (("read_file", {"path": "ci.yml"}), "token"),
        "print": (terminal("cat ci.yml"), "token"),
        "numbered": (write("list.txt", "1|red\n2|green\n3|blue\n"), '"error"'),
        "broken": (write("data.json", "{"), "syntax validation"),
        "other profile": (write(other_profile, "x"), "profile"),
        "lint": (write("a.py", "def f(:\n"), "SyntaxError"),
        "read first": (("read_file", {"path": "plan.txt"}), "first"),
        "by hand": (("append", {"path": "plan.txt", "text": "more\n"}), ""),
        "stale": (write("plan.txt", "second\n"), "_warning"),
        "form": (write("crlf.txt", "new\n"), "bytes_written"),
        "curly": (replace("quote.txt", 'say "hello"', "say nothing"), '"success"'),
        "no match": (replace("list.txt", "grene\nblu\nmore\nlines", "x"), "Could not find"),
        "dots": (patch("*** Add File: sub/../b.txt", "+b"), "traversal"),
        "several": (patch("*** Add File: c.txt", "+c", "*** Delete File: gone.txt"), "gone.txt"),
        "move": (patch("*** Move File: from.txt -> to.txt"), "to.txt"),
        "similar": (("search_files", {"pattern": "x", "path": "lists"}), "Similar paths"),
        "line break": (("search_files", {"pattern": r"red\ngreen"}), r"\\n"),
        "search 1": (search, ""),
        "search 2": (search, ""),
        "search 3": (search, "3 times"),
        "search 4": (search, "BLOCKED"),
        "server": (terminal("nohup true &"), "background"),
        "status": (terminal("grep nothing list.txt"), "No matches"),
    }
    outcomes = []
    for has_plugin in (False, True):
        for name in machine.files():
            (machine.project / name).unlink()
        for name, content in files.items():
            machine.put(name, content)
        if has_plugin:
            # With no root, so that none of Hermes' own refusals is hidden by one of saferoot's.
            machine.saferoot("install", "hermes", "--root", "/")
        results = hermes(machine, {name: call for name, (call, _) in cases.items()})
        assert {name: results[name] for name, (_, words) in cases.items() if words not in results[name]} == {}
        assert TOKEN not in "".join(results.values())
        assert not other_profile.exists()
        assert ("VERIFIED" in results["form"]) == has_plugin
        outcomes.append(machine.files())
    assert outcomes[0] == outcomes[1]
    assert outcomes[1]["crlf.txt"] == b"\xef\xbb\xbfnew\r\n"


def test_bytes_that_hermes_cannot_read_survive_its_edits(machine):
    machine.set_up(HERMES)
    files = {"latin": b"caf\xe9 old\n", "mixed": b"a\r\nb\nold\r\n", "wide": "old é\n".encode("utf-16")}
    for name, content in files.items():
        machine.put(name, content)
    calls = {
        "latin": replace("latin", "old", "new"),
        "mixed": patch("*** Update File: mixed", "@@", "-old", "+new"),
        "wide": replace("wide", "old", "new"),
        "read": ("read_file", {"path": "wide"}),
    }
    results = hermes(machine, calls)
    assert "1|new é" in results.pop("read")
    assert all("VERIFIED" in result and '"error"' not in result for result in results.values()), results
    assert machine.files()["latin"] == b"caf\xe9 new\n"
    assert machine.files()["mixed"].startswith(b"a\r\nb\nnew")


def test_the_confined_terminal_keeps_its_state_and_scripts_are_covered(machine):
    machine.set_up(HERMES)
    machine.put("../home/.profile", "greet() { echo hello-$1; }\n")
    machine.put("sub/b.txt", "")
    machine.put("escape.sh", f"echo x > {machine.outside}/stray; echo $GIVEN > {machine.project}/late.txt\n")
    script = """
import subprocess
from hermes_tools import write_file
print(write_file("by-tool.txt", "x"))
open("by-script.txt", "w").write("x")
subprocess.run(["sh", "../escape.sh"])
"""
    calls = {
        "function": terminal("greet you"),
        "venv": terminal(
            "python3 -m venv --without-pip .venv && . .venv/bin/activate && export GIVEN='a\nb' && cd sub"
        ),
        "fail": terminal("false"),
        "later": terminal('command -v python; echo "$GIVEN"; pwd'),
        "code": ("execute_code", {"code": script}),
        "code reads": ("execute_code", {"code": "print(open('../.env').read())"}),
        "job": terminal("sh ../escape.sh", background=True),
        "wait": terminal("sleep 3; cat ../late.txt"),
        "list": ("process", {"action": "list"}),
        "type": ("process", {"action": "submit", "session_id": "any", "data": "cat ~/.aws/credentials"}),
        "force": ("process", {"action": "submit", "session_id": "any", "data": "saferoot undo --force"}),
        "answer": ("process", {"action": "submit", "session_id": "any", "data": "it's fine"}),
    }
    results = hermes(machine, calls)
    assert "hello-you" in results["function"]
    later = json.loads(results["later"])["output"]
    assert later == f"{machine.project}/.venv/bin/python\na\nb\n{machine.project}/sub", results
    assert "VERIFIED" in results["code"] and "created by-script.txt" in results["code"], results["code"]
    assert machine.secret not in results["code reads"]
    assert json.loads(results["wait"])["output"] == "a b"
    assert json.loads(results["list"])["processes"][0]["command"] == "sh ../escape.sh"
    assert "protected by rule" in results["type"] and "BLOCKED" not in results["answer"]
    assert "BLOCKED" in results["force"]
    assert not any(machine.outside.iterdir())


def test_a_persons_yes_opens_the_path_for_that_command_alone(machine):
    machine.set_up(HERMES)
    hook = machine.put(".git/hooks/pre-commit", "# mine\n")
    machine.put("again.sh", "echo unasked >> .git/hooks/pre-commit")
    calls = {
        "no": ("answer", {"answer": "deny"}),
        "refused": terminal("echo refused >> .git/hooks/pre-commit"),
        "yes": ("answer", {"answer": "once"}),
        "asked": terminal("echo asked >> .git/hooks/pre-commit"),
        "unasked": terminal("sh again.sh"),
    }
    results = hermes(machine, calls)
    assert hook.read_text() == "# mine\nasked\n", results


def test_each_call_goes_by_its_own_profile_also_in_the_later_layout(machine):
    machine.set_up(HERMES)
    profile = machine.put("../home/.hermes/profiles/work/config.yaml", 'approvals: {deny: ["echo *"]}\n').parent
    calls = {
        "layout": ("later layout", {}),
        "write": write("b.txt", "b"),
        "allowed": terminal("echo hi"),
        "switch": ("profile", {"path": str(profile)}),
        "denied": terminal("echo hi"),
    }
    results = hermes(machine, calls)
    assert "VERIFIED" in results["write"]
    assert json.loads(results["allowed"])["output"] == "hi"
    assert "user-deny" in results["denied"]


def test_doctor_tries_the_plugin_in_hermes_python(machine):
    machine.set_up(HERMES)
    (machine.base / "bin/hermes").symlink_to(os.environ["HERMES"])
    assert "the plugin works in" in machine.saferoot("doctor")
    machine.put("../other/tools/__init__.py", "")
    machine.put("../other/tools/file_tools.py", "")
    machine.env["PYTHONPATH"] = str(machine.base / "other")
    assert "this version of Hermes has no" in machine.run(machine.binary, "doctor").stdout


def test_the_first_releases_plugin_has_its_calls_blocked(machine):
    """That is what a running Hermes has, when `setup` brings its install up to date."""
    machine.set_up(HERMES)
    installs = json.loads((Path(__file__).parents[1] / "released/installs.json").read_text())
    name = ".hermes/plugins/saferoot/__init__.py"
    (machine.home / name).write_text(installs["hermes"]["files"][name])
    shutil.rmtree(machine.home / ".hermes/plugins/saferoot/__pycache__", ignore_errors=True)
    machine.put("sub/look.sh", "echo x > ran.txt; cat ~/.aws/credentials\n")
    before = machine.files()
    results = hermes(machine, {"write": write("b.txt", "b"), "look": terminal("sh sub/look.sh")})
    assert all("saferoot" in json.loads(result)["error"] for result in results.values()), results
    assert machine.files() == before and "cloud words" not in results["look"]
