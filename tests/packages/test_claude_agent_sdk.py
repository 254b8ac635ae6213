"""The hooks, in the real Claude Code that the SDK bundles."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from saferoot.claude_agent_sdk import guarded_hooks

LOOPBACK_ONLY = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'PATH=/usr/sbin:/sbin:$PATH ip link set lo up && exec "$@"',
    "sh",
]


def play(world, *calls):
    turn = [*LOOPBACK_ONLY, sys.executable, Path(__file__).with_name("claude_turn.py"), json.dumps(calls)]
    done = subprocess.run(turn, cwd=world.project, env=world.env, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_turn(guard, world):
    world.put("log", world.secret)
    read, outside, written, printed, asked = play(
        world,
        ("Read", {"file_path": f"{world.project}/.env"}),
        ("Write", {"file_path": f"{world.base}/a.txt", "content": "one\n"}),
        ("Write", {"file_path": f"{world.project}/a.txt", "content": "one\n"}),
        ("Bash", {"command": "cat log"}),
        ("Bash", {"command": "chmod 777 log"}),
    )
    assert "NOT READ" in read and guard.check(".env", "read").remedy in read
    assert f"Write under {world.project}" in outside and not (world.base / "a.txt").exists()
    assert "[saferoot] VERIFIED" in written
    assert "[masked:API_TOKEN]" in printed and world.secret not in printed
    assert not os.access(world.project / "log", os.X_OK), asked
    guard.undo()
    assert not (world.project / "a.txt").exists()


def test_a_limit_that_hooks_cannot_keep_is_not_dropped(world):
    with pytest.raises(ValueError, match="read_root"):
        guarded_hooks(world.guard(read_root=world.project))
