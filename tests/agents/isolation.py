"""Runs an agent beside the scripted model: with loopback alone, an empty environment, and as an ordinary user."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import termios
import threading
import time
from dataclasses import dataclass

from model import Call, Model, texts

NEW_NETWORK = ("unshare", "--map-root-user", "--net")
AS_USER = ("unshare", "--map-user=1000", "--map-group=1000")


@dataclass(frozen=True)
class Turn:
    status: int
    stdout: str
    stderr: str
    requests: list
    by_script: dict[str, list[str]]

    @property
    def results(self) -> list[str]:
        """For each step of the main script, all the text that the model got in answer."""
        return self.by_script.get("main", [])

    def was_sent(self, text: str) -> bool:
        return any(text in piece for request in self.requests for piece in texts(request, skip=()))


def run_piped(job):
    pipe = subprocess.PIPE
    agent = subprocess.Popen(
        job["command"], cwd=job["cwd"], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
    )
    try:
        stdout, stderr = agent.communicate(timeout=job["timeout"])
    except subprocess.TimeoutExpired:
        os.killpg(agent.pid, signal.SIGKILL)
        stdout, stderr = agent.communicate()
    return agent.returncode, stdout, stderr


def run_on_terminal(job, finished):
    """Types each answer once its words are on the screen. The agent never exits, so it is stopped after the script."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    agent = subprocess.Popen(job["command"], cwd=job["cwd"], start_new_session=True, **streams)
    screen, seen, answers, deadline = b"", 0, job["answers"], time.monotonic() + job["timeout"]
    while time.monotonic() < deadline and agent.poll() is None:
        if job["escape_at"] and os.path.exists(job["escape_at"]):
            # An agent that is busy drawing may miss the first press.
            for delay in (1, 3):
                threading.Timer(delay, os.write, (ours, b"\x1b")).start()
            job["escape_at"], deadline = None, time.monotonic() + 6
        if finished.is_set():
            deadline = min(deadline, time.monotonic() + 2)
        if select.select([ours], [], [], 0.2)[0]:
            screen += os.read(ours, 1 << 16)
        if answers and answers[0][0].encode() in screen[seen:]:
            time.sleep(1.5)
            os.write(ours, answers.pop(0)[1].encode())
            seen = len(screen)
    if agent.poll() is None:
        os.killpg(agent.pid, signal.SIGKILL)
    return agent.wait(), screen, b""


def inside_namespace(job):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("not in a loopback-only network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    model = Model({name: [[Call(*call) for call in step] for step in steps] for name, steps in job["scripts"].items()})
    model.serve()
    variables = [f"{name}={value}" for name, value in job["env"].items()]
    job["command"] = [*AS_USER, "env", "-i", *variables, *job["command"]]
    status, stdout, stderr = run_piped(job) if job["answers"] is None else run_on_terminal(job, model.finished)
    return {
        "status": status,
        "stdout": stdout.decode(errors="replace"),
        "stderr": stderr.decode(errors="replace"),
        "requests": model.requests,
        "by_script": {name: list(steps.values()) for name, steps in model.results.items()},
    }


def play(command, cwd, env, scripts, answers=None, timeout=100, escape_at=None, network=NEW_NETWORK):
    """With `answers`, even none, the agent gets a terminal. Esc is pressed there once the file `escape_at` exists."""
    steps = {name: [step if isinstance(step, list) else [step] for step in script] for name, script in scripts.items()}
    job = {"command": command, "cwd": cwd, "env": env, "scripts": steps, "answers": answers, "timeout": timeout}
    job["escape_at"] = escape_at
    isolated = [*network, sys.executable, "-B", __file__]
    done = subprocess.run(isolated, input=json.dumps(job, default=str), stdout=subprocess.PIPE, text=True, check=True)
    return Turn(**json.loads(done.stdout))


if __name__ == "__main__":
    json.dump(inside_namespace(json.load(sys.stdin)), sys.stdout)
