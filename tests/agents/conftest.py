import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from isolation import play
from programs import Agent


class Machine:
    """A home, a git project with secrets, and a folder outside it."""

    secret = "w6Tz1hNc8Yf3Qa5k"

    def __init__(self, base):
        self.base, self.home, self.project, self.outside = base, base / "home", base / "project", base / "outside"
        for folder in (self.home, self.project, self.outside, base / "bin"):
            folder.mkdir()
        self.binary = Path(shutil.copy(os.environ["SAFEROOT"], base / "bin/saferoot"))
        node = Path(shutil.which("node")).parent
        self.env = {
            "PATH": f"{base}/bin:{node}:/usr/bin:/bin",
            "HOME": str(self.home),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        self.put("../home/.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[maintenance]\nauto = false\n")
        self.put("../home/.aws/credentials", "cloud words\n")
        self.put(".gitignore", ".env\n")
        self.put(".env", f"API_TOKEN={self.secret}\n")
        self.put("a.txt", "one\n")
        self.run("sh", "-c", "git init -qb main && git add -A && git commit -qm first").check_returncode()

    def put(self, name, content):
        path = Path(os.path.normpath(self.project / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *command):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, cwd=self.project, env=self.env, text=True, timeout=120, check=False, **streams)

    def saferoot(self, *words):
        done = self.run(self.binary, *words)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def set_up(self, agent):
        (self.home / agent.folder).mkdir(parents=True, exist_ok=True)
        assert "confined at level full" in self.saferoot("setup", "--yes")

    def turn(self, agent, script, flags=None, answers=None, start=".", env=None, **others):
        """`others` are the scripts of sub-agents."""
        agent.prepare(self.home)
        env = agent.launch_variables(self.home) if env is None else env
        command = agent.command(agent.unattended if flags is None else flags, answers is not None)
        turn = play(command, self.project / start, self.env | agent.env | env, {"main": script, **others}, answers)
        assert len(turn.results) == len(script), (turn.results, turn.stdout[-3000:], turn.stderr[-2000:])
        return turn

    def files(self):
        paths = (path for path in self.project.rglob("*") if ".git" not in path.parts)
        return {str(path.relative_to(self.project)): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture
def machine():
    # Not in /tmp, where commands may always write.
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        yield Machine(Path(folder).resolve())


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, Agent) else None
