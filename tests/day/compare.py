"""Plays the day twice at the same path, and fails on any difference in exit codes, files or git history."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORLD = HERE / "world"
# They hold times, process ids or random names, and differ between two plain days too.
UNSTABLE = {".git", "__pycache__", ".pytest_cache", ".ruff_cache", ".vite", "dev.log", "origin.git"}
# A renamed section of the config may stand elsewhere in the file, so the settings are sorted.
HISTORY = "git log --all --format='%H %D'; git status --short; git config --local --list | sort; git worktree list"
WHEN = "2026-01-01T12:00:00Z"

PASSED_ON = {
    name: value for name, value in os.environ.items() if any(word in name for word in ("CERT", "CA_", "PROXY"))
}
ENVIRONMENT = PASSED_ON | {
    "PATH": os.environ["PATH"],
    "HOME": str(WORLD / "home"),
    "LANG": "C.UTF-8",
    "GIT_AUTHOR_DATE": WHEN,
    "GIT_COMMITTER_DATE": WHEN,
}


def start(words: list[str], folder: Path) -> tuple[int, str]:
    ran = subprocess.run(
        words,
        cwd=folder,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        text=True,
        timeout=600,
    )
    return ran.returncode, ran.stdout


def files(project: Path) -> dict[str, str]:
    found = {}
    for folder, folders, names in os.walk(project):
        folders[:] = [name for name in folders if name not in UNSTABLE]
        for path in (Path(folder, name) for name in names if name not in UNSTABLE):
            content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
            found[f"file {path.relative_to(WORLD)}"] = f"{path.lstat().st_mode:o} {hashlib.sha256(content).hexdigest()}"
    return found


def play(prefix: list[str]) -> tuple[dict[str, str], list[str]]:
    """Returns what the day left, and what went wrong on the way."""
    (WORLD / "home").mkdir(parents=True)
    subprocess.run(["sh", HERE / "morning.sh"], cwd=WORLD, env=ENVIRONMENT, check=True)
    facts, faults, projects = {}, [], []
    for number, line in enumerate((HERE / "day.txt").read_text().splitlines(), 1):
        if line.startswith("["):
            projects.append(WORLD / line.strip("[]"))
        elif line and not line.startswith("#"):
            command = line.removeprefix("! ").removeprefix("user: ")
            is_guarded = prefix and not line.startswith("user: ")
            code, output = start([*(prefix if is_guarded else ["sh", "-c"]), command], projects[-1])
            facts[f"exit code of line {number}"] = str(code)
            remarks = [said for said in output.splitlines() if "[saferoot]" in said and "] CHANGED" not in said]
            if remarks or (code != 0) != line.startswith("! "):
                faults.append(f"{'guarded' if prefix else 'plain'}, exit {code}: {line}\n{output[-1500:]}")
    for project in projects:
        facts[f"history of {project.name}"] = start(["sh", "-c", HISTORY], project)[1]
        facts |= files(project)
    return facts, faults


def main() -> None:
    plain, plain_faults = play([])
    WORLD.rename(HERE / "plain")
    guarded, guarded_faults = play([str(HERE / "saferoot"), "--session", "day", "run", "--"])
    differing = sorted(name for name in plain | guarded if plain.get(name) != guarded.get(name))
    for fault in plain_faults + guarded_faults:
        print(fault)
    for name in differing[:40]:
        print(f"{name}\n  plain:   {plain.get(name)}\n  guarded: {guarded.get(name)}")
    commands, seen_files = (sum(name.startswith(kind) for name in plain) for kind in ("exit code", "file"))
    print(f"{commands} commands, {seen_files} files, {len(differing)} differences")
    sys.exit(1 if differing or plain_faults or guarded_faults else 0)


if __name__ == "__main__":
    main()
