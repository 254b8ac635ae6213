"""Median round trips of the MCP servers, beside a bare durable write."""

import os
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from servers import COMMANDS, Server, medians_ms, print_heading, print_row


def durable_write(path: Path, content: str) -> None:
    with path.with_suffix(".tmp").open("w") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    path.with_suffix(".tmp").replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def succeed(server: Server, tool: str, **arguments: object) -> None:
    assert server.call(tool, **arguments) is not None


def main(root: Path) -> None:
    root.mkdir()
    print_heading("Median ms", *COMMANDS, "bare durable write")
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(name, root)) for name in COMMANDS]
        resident = [server.resident_mb() for server in servers]
        paths = [str(root / f"{index}.txt") for index in range(len(servers))]
        for label, lines, rounds in [("4 KB", 64, 400), ("1 MB", 16384, 60)]:
            content = ("x" * 63 + "\n") * lines
            pairs = list(zip(servers, paths, strict=True))
            writes = [partial(succeed, server, "write_file", path=path, content=content) for server, path in pairs]
            print_row(f"{label} write", *medians_ms(rounds, [*writes, partial(durable_write, root / "bare", content)]))
            reads = [partial(succeed, server, "read_text_file", path=path) for server, path in pairs]
            print_row(f"{label} read", *medians_ms(rounds, reads), "")
        starts = [partial(lambda name: stack.enter_context(Server(name, root)), name) for name in COMMANDS]
        print_row("Start to initialized", *medians_ms(15, starts), "")
        print_row("Resident MB at start", *resident, "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as base:
        main(Path(base) / "project")
