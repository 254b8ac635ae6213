"""Has a released binary write the fixtures in this folder. See README.md."""

import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
BASE = Path("/srv/released")
HOME, PROJECT, BINARY = BASE / "home", BASE / "project", BASE / "bin/saferoot"
JOURNAL = HOME / ".local/state/saferoot.journal"
LARGE = "0123456789" * 14_000
PATCH = "*** Update File: a\n-two\n+three\n*** Add File: new/b\n+added\n*** Delete File: gone\n"
SETTINGS = {
    "claude-code": (".claude/settings.json", '{\n  // mine\n  "model": "m"\n}\n'),
    "codex": (".codex/hooks.json", None),
    "gemini": (".gemini/settings.json", '{"theme": "dark"}\n'),
    "hermes": (".hermes/config.yaml", "# mine\nplugins:\n  enabled: [other]\n"),
}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def save(name, value):
    put(HERE / name, json.dumps(value, indent=1).replace(LARGE, "{large}") + "\n")


def run(*arguments, stdin="", code=0):
    variables = {"HOME": str(HOME), "HERMES_WRITE_SAFE_ROOT": str(PROJECT), "PATH": "/usr/bin:/bin"}
    done = subprocess.run([BINARY, *arguments], input=stdin, env=variables, cwd=PROJECT, capture_output=True, text=True)
    assert done.returncode == code, done
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def describe(path):
    if path.is_symlink():
        return f"-> {path.readlink()}"
    mode = f"{path.stat().st_mode & 0o777:o}"
    return f"{mode} {path.read_text()}" if path.is_file() else mode


def tree():
    return {str(path.relative_to(PROJECT)): describe(path) for path in sorted(PROJECT.rglob("*"))}


def write_hook(event, name):
    hook(event, "Write", {"file_path": name, "content": "by the agent\n"})


def hook(event, tool, arguments):
    call = {"tool_name": tool, "tool_input": arguments}
    payload = {"hook_event_name": event, "session_id": "s", "cwd": str(PROJECT), **call}
    run("hook", "claude-code", stdin=json.dumps(payload))


def record_journal():
    for name, text in {"gone": "x\n", "large": LARGE, "d/.env.local": "K=1\n", "d/e/f": "f\n", ".env": "K=2\n"}.items():
        put(PROJECT / name, text)
    (PROJECT / "d/link").symlink_to("e/f")
    (PROJECT / "d/e/f").chmod(0o750)
    changes = []

    def change(*arguments, stdin=""):
        before = tree()
        changes.append({"id": run("--json", "--session=s", *arguments, stdin=stdin)[0]["id"], "before": before})

    change("write", "a", stdin="zero\n")
    change("write", "a", stdin="one\n")
    change("edit", "a", "--old=one", "--new=two")
    run("--session=s", "write", ".ssh/ended-turn", code=3)
    run("--session=s", "footer", "--end-turn", code=1)
    change("patch", stdin=PATCH)
    change("mv", "new", "moved")
    change("rm", "-r", "d")
    change("write", "large", stdin="small\n")
    change("write", "a", stdin="regretted\n")
    change("undo")
    run("--session=s", "write", "../outside/open-turn", code=3)
    run("--session=s", "read", ".env", code=3)
    run("--session=s", "run", "--confine=writes", "--", "true")
    before = tree()
    write_hook("PreToolUse", "a")
    put(PROJECT / "a", "by the agent\n")
    write_hook("PostToolUse", "a")
    changes.append({"id": run("--json", "log")[-1]["id"], "before": before})
    write_hook("PreToolUse", "never-reported")

    versions = {path.name: path.read_text() for path in sorted((JOURNAL / "versions").iterdir())}
    log, [footer] = run("--json", "log"), run("--json", "--session=s", "footer", code=1)
    save("journal.json", {"tree": tree(), "versions": versions, "changes": changes, "log": log, "footer": footer})
    database = sqlite3.connect(JOURNAL / "journal.db")
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    database.close()
    shutil.copyfile(JOURNAL / "journal.db", HERE / "journal.db")


def record_installs():
    installs = {}
    for agent, (name, original) in SETTINGS.items():
        shutil.rmtree(HOME)
        JOURNAL.mkdir(parents=True)
        if original:
            put(HOME / name, original)
        run("install", agent, "--root", str(PROJECT))
        [note] = JOURNAL.glob("install-*.json")
        paths = sorted(path for path in HOME.rglob("*") if path.is_file() and JOURNAL not in path.parents)
        files = {str(path.relative_to(HOME)): path.read_text() for path in paths}
        installs[agent] = {"settings": name, "original": original, "note": note.read_text(), "files": files}
    save("installs.json", installs)


def prepare():
    for folder in (HOME, PROJECT, BINARY.parent):
        folder.mkdir(parents=True)
    shutil.copy(sys.argv[1], BINARY)


if __name__ == "__main__":
    prepare()
    record_journal()
    record_installs()
