"""Tries the limits with inputs at and past them, under a cap on memory and processor time.

Usage: python3 benches/limits.py BINARY [WORD]   runs the rows whose name holds the word.
Each row has a temporary project and home. The commands that are given to `approvals test` are never run.
"""

import base64
import hashlib
import json
import os
import resource
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, Popen, run

MB = 1 << 20
MEMORY_CAP, SECONDS_CAP = 1024 * MB, 30


@dataclass
class Trial:
    words: list[str]
    files: dict[str, str] = field(default_factory=dict)
    input: str = ""
    before: list[str] = field(default_factory=list)
    """A call that prepares the measured one."""
    script: str = ""
    """A shell script that does so, with `saferoot` on its path."""


def value(number: int) -> str:
    return base64.b64encode(hashlib.sha256(str(number).encode()).digest(), b"aZ").decode()[:24]


def dotenv(count: int, prefix: str = "") -> str:
    return "".join(f"K{number}_TOKEN={prefix}{value(number)}\n" for number in range(count))


def lines(count: int, text: str) -> str:
    return "".join(text.format(number) + "\n" for number in range(count))


def masked(text: str, env: str = "", example: str = "") -> Trial:
    return Trial(["--mask", "read", "log"], {"log": text, ".env": env, ".env.example": example})


def judged(command: str) -> Trial:
    return Trial(["approvals", "test", "--stdin"], input=command)


def ignoring(count: int, patterns: str) -> Trial:
    rule = "[[rule]]\nid = 'r{0}'\npaths_from = 'ignore{0}'\ndeny = ['read']\nreason = 'Private.'"
    files = {f"ignore{number}": patterns for number in range(count)}
    return Trial(["check", "a/b/c.txt"], files | {"protected-paths.toml": lines(count, rule)})


def tree(count: int) -> dict[str, str]:
    return {f"{number // 500}/{number}": "" for number in range(count)}


def mcp(count: int, tool: str, files: dict[str, str], **arguments: str) -> Trial:
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    calls = [("initialize", client)] + [("tools/call", {"name": tool, "arguments": arguments})] * count
    messages = [{"jsonrpc": "2.0", "id": n, "method": call[0], "params": call[1]} for n, call in enumerate(calls)]
    return Trial(["mcp", "."], files, "".join(json.dumps(message) + "\n" for message in messages))


def overwritten(old: str, new: str, *words: str) -> Trial:
    return Trial(list(words) or ["write", "a"], {"a": old, ".env": dotenv(50)}, new)


def diffed(old: str, new: str) -> Trial:
    return Trial(["diff"], {"a": old}, new, before=["write", "a"])


def hooked(event: str, **fields: object) -> Trial:
    payload = {"hook_event_name": event, "session_id": "s", "tool_use_id": "1"} | fields
    return Trial(["hook", "claude-code", "--mask"], {".env": dotenv(50)}, json.dumps(payload))


def in_git(script: str, *words: str, files: dict[str, str] | None = None) -> Trial:
    return Trial(list(words), files or {"a": "a"}, script=f"git init -q; git add -A; git commit -qm first; {script}")


def after_job(script: str, job: str, files: dict[str, str] | None = None) -> Trial:
    """The undo of a script."""
    return in_git(
        f"{script}; echo '{job}' > ../job; saferoot run --confine none -- sh ../job", "undo", "-y", files=files
    )


BRANCHES = "seq 20000 | sed 's|.*|create refs/heads/b& HEAD|' | git update-ref --stdin"
REPOSITORIES = "for n in $(seq 300); do git init -q --template= r/$n; done"
TURN = 'saferoot run -- "echo $n >> a"; saferoot footer --end-turn'
TURNS = f"export SAFEROOT_SESSION=s; for n in $(seq 500); do {TURN}; done"
DATABASE = """python3 -c 'import sqlite3; sqlite3.connect("db").execute("CREATE TABLE t AS SELECT randomblob(2e8)")'"""
TEXT = lines(150_000, "line {}") + "the\nend\n"

TRIALS: dict[str, Callable[[], Trial]] = {
    "mask: 4 MB of values": lambda: masked(dotenv(100_000), dotenv(100_000)),
    "mask: 4 MB of values that start alike": lambda: masked(dotenv(90_000, "app_"), dotenv(90_000, "app_")),
    "mask: 4 MB of values with escapes": lambda: masked("text", dotenv(90_000, "/ é&")),
    "mask: a dotenv file of 40 MB": lambda: masked("text", dotenv(1_000_000)),
    "mask: one value of 4 MB": lambda: masked(*["A_TOKEN=" + "".join(map(value, range(170_000)))] * 2),
    "mask: a value that repeats itself": lambda: masked("a1" * MB, "A_TOKEN=" + "a1" * 4000 + "b"),
    "mask: 4 MB of examples": lambda: masked(lines(100_000, "a://u:pass{}x@h"), example=dotenv(100_000)),
    "mask: one token of 50 MB": lambda: masked("ghp_" + "a1" * 25 * MB),
    "mask: 10 MB of tokens' starts": lambda: masked("sk-" * (10 * MB // 3)),
    "mask: 10 MB of URLs' starts": lambda: masked("a://b:" * (10 * MB // 6)),
    "mask: a private key of 50 MB": lambda: masked("-----BEGIN PRIVATE KEY-----\n" + ("Ab1+" * 16 + "\n") * 800_000),
    "mask: a key's line of 50 MB": lambda: masked("-----BEGIN PRIVATE KEY-----\n" + "Ab1+" * 12 * MB),
    "mask: 2,000 dotenv files": lambda: Trial(
        ["--mask", "read", "log"], {"log": "a"} | {f"{n}/.env": f"A_TOKEN={value(n)}" for n in range(2000)}
    ),
    "mask: 500 MB from a command": lambda: Trial(["--mask", "run", "--", "head", "-c", "500M", "/dev/zero"]),
    "env keys: 4 MB": lambda: Trial(["env", "keys", ".env"], {".env": dotenv(100_000), ".env.example": dotenv(99)}),
    "env keys: 4 MB of open quotes": lambda: Trial(["env", "keys", ".env"], {".env": lines(300_000, "K{}=\"'`")}),
    "env keys: 40 MB": lambda: Trial(["env", "keys", ".env"], {".env": dotenv(1_000_000)}),
    "env set: a billion bytes": lambda: Trial(["env", "set", ".env.local", "K", "--generate", "1000000000"]),
    "ignore: 16 files, 256 KB together": lambda: ignoring(16, lines(900, "**/d{}/*.p[ae]m")),
    "ignore: 256 KB of wildcards": lambda: ignoring(1, lines(30_000, "*.e{}")),
    "ignore: 16 files of 1 MB": lambda: ignoring(16, lines(50_000, "**/d{}/*.p[ae]m")),
    "ignore: 17 files": lambda: ignoring(17, "a"),
    "ignore: 20 MB": lambda: ignoring(1, "a\n" * 10 * MB),
    "ignore: one deep pattern": lambda: ignoring(1, "**/a/" * 50_000 + "b"),
    "write: 15 MB of masks": lambda: overwritten(lines(500_000, "K{}=some value"), lines(500_000, "K{}=[masked:K]")),
    "write: 4 MB of masks": lambda: overwritten(dotenv(90_000), lines(90_000, "K{}_TOKEN=***")),
    "write: masks, with masking on": lambda: overwritten(dotenv(50) * 9000, "[masked:" * MB, "--mask", "write", "a"),
    "write: 4 MB of nested YAML": lambda: Trial(["write", "a.yaml"], {"a.yaml": "a: 1"}, "[" * 4_000_000),
    "edit: a near miss in 60 MB": lambda: overwritten(
        "the same line\n" * 4_400_000, "", "edit", "a", "--old", "the same line\n" * 50 + "other", "--new", "b"
    ),
    "patch: 30 MB that does not fit": lambda: overwritten(
        "a\n" * MB, "--- a/a\n+++ b/a\n" + ("@@ -1,2 +1,2 @@\n a\n-b\n+c\n" * 1_200_000), "patch"
    ),
    "diff: 240,000 lines, all changed": lambda: diffed(lines(120_000, "a{}"), lines(120_000, "b{}")),
    "diff: 240,000 lines, reversed": lambda: diffed(
        lines(120_000, "a{}"), "".join(reversed(lines(120_000, "a{}").splitlines(True)))
    ),
    "diff: 15 MB of lines": lambda: diffed("a\nb\n" * 3_900_000, "b\nb\na\n" * 2_600_000),
    "diff: 50 MB": lambda: diffed("a" * 50 * MB, "b" * 50 * MB),
    "run: a tree of 210,000 files": lambda: Trial(["run", "--", "true"], tree(210_000)),
    "undo: a delete of 20,000 files": lambda: Trial(
        ["undo"], {f"top/{name}": name for name in tree(20_000)}, before=["rm", "-r", "top"]
    ),
    "undo: a merge in 1.7 MB": lambda: Trial(
        ["undo"], {"a": TEXT}, script="saferoot run -- 'sed -i s/line.1/LINE/ a'; echo mine >> a"
    ),
    "undo: a database of 200 MB": lambda: after_job(DATABASE, "rm db"),
    "history: the status of 500 turns": lambda: in_git(TURNS, "status", "-n", "500"),
    "history: undoing 500 turns": lambda: in_git(TURNS, "undo", "--all"),
    "git: undoing the loss of 20,000 branches": lambda: after_job(BRANCHES, "rm -r .git/refs/heads/b*"),
    "git: undoing the loss of 20,000 loose objects": lambda: after_job(
        "true", "rm -rf .git", {name: name for name in tree(20_000)}
    ),
    "git: a command among 300 repositories": lambda: in_git(REPOSITORIES, "run", "--", "touch b"),
    "git: undoing the loss of 300 repositories": lambda: after_job(REPOSITORIES, "rm -rf r"),
    "git: a config that includes itself": lambda: in_git(
        "printf '[include]\\npath = config\\n%.0s' $(seq 100000) >> .git/config", "check", "a"
    ),
    "approval: a hard reset among 50,000 files": lambda: in_git(
        "true", "run", "--", "git reset -q --hard", files=tree(50_000)
    ),
    "hook: a prompt with 10,000 names": lambda: hooked("UserPromptSubmit", prompt=lines(10_000, "@name{}") + "a" * MB),
    "hook: a prompt of 20 MB of @": lambda: hooked("UserPromptSubmit", prompt="@" * 20 * MB),
    "hook: a result of 60 MB": lambda: hooked("PostToolUse", tool_name="WebFetch", tool_response="key = a\n" * 7 * MB),
    "hook: a result of 100 MB": lambda: hooked("PostToolUse", tool_name="WebFetch", tool_response="a" * 100 * MB),
    "hook: an unknown tool with 500,000 keys": lambda: hooked(
        "PreToolUse", tool_name="mcp__a__b", tool_input={f"someKey{n}": "a" for n in range(500_000)}
    ),
    "hook: an unknown tool with 50,000 paths": lambda: hooked(
        "PreToolUse", tool_name="mcp__a__b", tool_input={"paths": list(tree(50_000))}
    ),
    "command: 100 KB of nested code": lambda: judged("python3 -c 'print(" + "f(" * 30_000 + ")" * 30_001 + "'"),
    "command: 3,000 scripts written and run": lambda: judged(lines(3000, "echo ls >s{0}; sh s{0};").replace("\n", "")),
    "command: 2,000 downloads": lambda: judged(
        lines(2000, "curl -o f{0} example.invalid; cat f{0};").replace("\n", "")
    ),
    "command: 20,000 launchers": lambda: judged("env " * 20_000 + "true"),
    "command: 20 MB": lambda: judged("true;" * 4 * MB),
    "mcp: 2,000 reads of 1 MB at once": lambda: mcp(2000, "read_text_file", {"a": "a" * MB}, path="a"),
    "mcp: 200 writes of 1 MB at once": lambda: mcp(200, "write_file", {}, path="a", content="a" * MB),
    "mcp: a request of 200 MB": lambda: mcp(1, "write_file", {}, path="a", content="a" * 200 * MB),
}


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))


def attempt(binary: Path, trial: Trial, base: Path) -> list[str]:
    project = base / "project"
    for folder in {project, base / "home", *((project / name).parent for name in trial.files)}:
        folder.mkdir(parents=True, exist_ok=True)
    for name, text in trial.files.items():
        (project / name).write_text(text)
    (base / "input").write_text(trial.input)
    env = {"HOME": str(base / "home"), "PATH": "/usr/bin:/bin", "HERMES_WRITE_SAFE_ROOT": str(project)}
    if trial.script:
        (base / "home/.gitconfig").write_text("[user]\nname = Sam\nemail = sam@example.test\n[gc]\nauto = 0\n")
        (base / "home/saferoot").symlink_to(binary)
        with_binary = env | {"PATH": f"{base}/home:{env['PATH']}"}
        run(["sh", "-ec", trial.script], cwd=project, env=with_binary, stdout=DEVNULL, stderr=DEVNULL, check=True)
    # A child's peak starts from its parent's, so GNU time stands between.
    timed: list[str | Path] = [
        shutil.which("time") or sys.exit("GNU time is needed"),
        "-qf%U %S %M",
        "-o",
        base / "use",
    ]
    for words in filter(None, [trial.before, trial.words]):
        with (base / "input").open() as source:
            status = Popen(
                [*timed, binary, *words],
                cwd=project,
                env=env,
                stdin=source,
                stdout=DEVNULL,
                stderr=DEVNULL,
                preexec_fn=cap,
            ).wait()
    user, system, peak_kb = map(float, (base / "use").read_text().split())
    return [str(status) if status <= 3 else f"**{status}**", f"{user + system:.2f}", f"{peak_kb / 1024:.0f}"]


if __name__ == "__main__":
    print("| Input | Exit | Processor seconds | Peak MB |\n|---|--:|--:|--:|")
    for label, make in TRIALS.items():
        if all(word in label for word in sys.argv[2:]):
            with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
                cells = attempt(Path(os.path.abspath(sys.argv[1])), make(), Path(scratch))
                print("|", " | ".join([label, *cells]), "|", flush=True)
