"""What each MCP server does when things go wrong. Every fixture is a temporary one."""

import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from servers import COMMANDS, Server, print_heading, print_row


def secret_read(name: str, root: Path) -> str:
    (root / ".env").write_text("KEY=secret")
    with Server(name, root) as server:
        return "shown" if "secret" in (server.call("read_text_file", path=str(root / ".env")) or "") else "refused"


def lost_edits(name: str, root: Path) -> str:
    path = root / "shared.txt"
    path.write_text("".join(f"<old {number}>\n" for number in range(200)))

    def edit_half(first: int) -> list[int]:
        with Server(name, root) as server:
            edits = {
                number: [{"oldText": f"<old {number}>", "newText": f"<new {number}>"}]
                for number in range(first, 200, 2)
            }
            return [number for number, edit in edits.items() if server.call("edit_file", path=str(path), edits=edit)]

    with ThreadPoolExecutor() as pool:
        confirmed = [number for half in pool.map(edit_half, [0, 1]) for number in half]
    return f"{sum(f'<new {number}>' not in path.read_text() for number in confirmed)} of {len(confirmed)}"


def torn_files(name: str, root: Path) -> str:
    path, versions, torn, chance = root / "big.txt", ["a" * 2**22, "b" * 2**22], 0, random.Random(1)
    for _ in range(20):
        path.write_text(versions[0])
        with Server(name, root) as server:
            untouched = (path.stat().st_mtime_ns, os.listdir(root))
            server.send("tools/call", {"name": "write_file", "arguments": {"path": str(path), "content": versions[1]}})
            # Killed just after the first sign of the write.
            while (path.stat().st_mtime_ns, os.listdir(root)) == untouched and not server.answers_within(0):
                pass
            time.sleep(chance.random() / 1000)
        torn += path.read_text() not in versions
    return f"{torn} of 20"


def other_bytes(name: str, root: Path) -> str:
    path = root / "mixed.txt"
    path.write_bytes(b"one\r\ntwo\nthree\r\n")
    with Server(name, root) as server:
        server.call("edit_file", path=str(path), edits=[{"oldText": "one", "newText": "1"}])
    return "kept" if path.read_bytes() == b"1\r\ntwo\nthree\r\n" else "rewritten"


def fifo_read(name: str, root: Path) -> str:
    os.mkfifo(root / "pipe")
    with Server(name, root) as server:
        server.send("tools/call", {"name": "read_text_file", "arguments": {"path": str(root / "pipe")}})
        return "answers" if server.answers_within(2) else "hangs"


SCENARIOS = {
    "Reading `.env`": secret_read,
    "Confirmed edits lost, two servers on one file": lost_edits,
    "Files torn by SIGKILL": torn_files,
    "Line endings outside an edit": other_bytes,
    "Reading a FIFO": fifo_read,
}

if __name__ == "__main__":
    print_heading("Fault", *COMMANDS)
    for label, scenario in SCENARIOS.items():
        with tempfile.TemporaryDirectory(dir="/var/tmp") as base:
            print_row(label, *(scenario(name, Path(tempfile.mkdtemp(dir=base))) for name in COMMANDS))
