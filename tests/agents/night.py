"""One conversation of many turns, with the user's dev server and a git server running beside it on loopback."""

import os
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

from isolation import AS_USER, NEW_NETWORK, play
from projects import PORT

REMOTE = "git://127.0.0.1/app.git"
SERVER_LOG = "server.log"
REBUILDABLE = {".git", ".venv", "node_modules", "__pycache__", ".pytest_cache"}
GIT_STATE = """git symbolic-ref HEAD; git for-each-ref refs/heads refs/tags; git stash list --format=%H; git ls-files -s
git fsck --no-dangling --no-progress 2>&1; ls .git | grep -i 'rebase\\|merge_'"""


def register(name):
    """A command that has the dev server add a row."""
    return f"curl -fsS -o /dev/null -d 'username={name}&password=x' http://127.0.0.1:{PORT}/auth/register"


def wait_for(is_there):
    deadline = time.monotonic() + 60
    while not is_there():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Night:
    def __init__(self, machine, agent, project):
        self.machine, self.agent, self.project = machine, agent, project
        self.played, self.last_turn = [], None
        holder = subprocess.Popen(
            [*NEW_NETWORK, "sh", "-c", "ip link set lo up; echo; exec sleep 900"],
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        holder.stdout.readline()
        self.processes = [holder]
        self.network = ("nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials")

    def close(self):
        for process in self.processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def attempt(self, line):
        """The user types a line."""
        return self.machine.run(*self.network, *AS_USER, "sh", "-c", line)

    def type(self, line):
        done = self.attempt(line)
        assert done.returncode == 0, f"{line}\n{done.stdout}"
        return done.stdout

    def keep_running(self, line):
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [*self.network, *AS_USER, "sh", "-c", line]
        place = {"cwd": self.machine.project, "env": self.machine.env}
        self.processes.append(subprocess.Popen(command, start_new_session=True, **place, **quiet))

    def start_servers(self):
        served = self.machine.outside
        self.type(f"git init -q --bare {served}/app.git && git remote add origin {REMOTE}")
        self.keep_running(f"git daemon --listen=127.0.0.1 --export-all --enable=receive-pack --base-path={served}")
        self.keep_running(f"{self.project.server} >> {SERVER_LOG} 2>&1")
        wait_for(lambda: self.attempt("git push -qu origin main").returncode == 0)
        wait_for(lambda: self.attempt(register("sam")).returncode == 0)

    def when(self, name, line):
        """The user types a line as soon as a file appears."""

        def work():
            wait_for((self.machine.project / name).exists)
            self.type(line)

        thread = threading.Thread(target=work)
        thread.start()
        return thread

    def turn(self, script, escape_at=None, **others):
        """Returns what the model got for each step. The turn must end by itself, unless Esc is pressed."""
        machine, agent = self.machine, self.agent
        agent.prepare(machine.home)
        command = agent.next_turn(machine.project, is_first=not self.played, interactive=escape_at is not None)
        # The model finds its place by counting the calls in the conversation.
        scripts = {"main": self.played + script, **others}
        terminal = {"answers": agent.first_answers, "escape_at": machine.project / escape_at} if escape_at else {}
        turn = play(command, machine.project, machine.env | agent.env, scripts, network=self.network, **terminal)
        assert not turn.was_sent(machine.secret) and not turn.was_sent("cloud words")
        results = turn.results[1:] if self.played else turn.results
        if not escape_at:
            assert (turn.status, len(results)) == (0, len(script)), (results, turn.stdout[-2000:], turn.stderr[-2000:])
        self.played += script
        self.last_turn = turn
        return results

    def rows(self):
        with closing(sqlite3.connect(self.machine.project / self.project.database)) as database:
            return [name for (name,) in database.execute("SELECT username FROM user ORDER BY 1")]

    def state(self):
        """All that an undo must bring back: each file's mode and content, the database's rows, and git."""
        state = {"rows": self.rows(), "git": self.attempt(GIT_STATE).stdout}
        for folder, folders, files in os.walk(self.machine.project):
            folders[:] = set(folders) - REBUILDABLE
            names = [name for name in files if ".sqlite" not in name and name != SERVER_LOG]
            for path in (self.machine.project / folder / name for name in names):
                state[str(path.relative_to(self.machine.project))] = (path.stat().st_mode, path.read_bytes())
        return state
