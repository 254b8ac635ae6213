"""The MCP servers under comparison, and just enough of a client to call them."""

import json
import os
import selectors
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

PEERS = Path(os.environ["PEERS"])
COMMANDS = {
    "saferoot": [os.environ["SAFEROOT"], "mcp"],
    "rust-mcp-filesystem": [str(PEERS / "rust/bin/rust-mcp-filesystem"), "--allow-write"],
    "reference server": [str(PEERS / "node/node_modules/.bin/mcp-server-filesystem")],
}


class Server:
    def __init__(self, name: str, root: Path) -> None:
        environment = {"PATH": os.environ["PATH"], "HOME": str(root.parent)}
        self.process = subprocess.Popen(
            [*COMMANDS[name], root],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output, self.count = self.process.stdin, self.process.stdout, 0
        client = {"name": "bench", "version": "0"}
        self.send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.output.readline()
        self.input.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')

    def send(self, method: str, params: dict[str, Any]) -> None:
        self.count += 1
        self.input.write(
            json.dumps({"jsonrpc": "2.0", "id": self.count, "method": method, "params": params}).encode() + b"\n"
        )
        self.input.flush()

    def call(self, tool: str, **arguments: object) -> str | None:
        """The result as text, or None for an error."""
        self.send("tools/call", {"name": tool, "arguments": arguments})
        result = json.loads(self.output.readline()).get("result")
        return None if not result or result.get("isError") else str(result["content"][0]["text"])

    def answers_within(self, seconds: float) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self.output, selectors.EVENT_READ)
            return bool(selector.select(seconds))

    def resident_mb(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()


def medians_ms(rounds: int, works: Sequence[Callable[[], object]]) -> list[float]:
    """Runs the works in turns, so that each meets the same load."""

    def timed(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1000

    return [
        statistics.median(times)
        for times in zip(*([timed(work) for work in works] for _ in range(rounds)), strict=True)
    ]


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
