"""A guard's reads and writes from Python, beside Python's own. The two sides take turns."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import saferoot

CONTENT = b"x" * 4096
Work = Callable[[], object]


def durable_write(path: Path) -> None:
    temporary = path.with_suffix(".tmp")
    with temporary.open("wb") as file:
        file.write(CONTENT)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def compare(name: str, ours: Work, floor_name: str, floor: Work, *, rounds: int, batch: int = 1) -> None:
    def microseconds(work: Work) -> float:
        start = time.perf_counter()
        for _ in range(batch):
            work()
        return (time.perf_counter() - start) * 1e6 / batch

    turns = [(microseconds(ours), microseconds(floor)) for _ in range(rounds)]
    our_time, floor_time = map(statistics.median, zip(*turns, strict=True))
    print(f"| {name} | {our_time:.1f} | {floor_name} | {floor_time:.1f} | {our_time / floor_time:.2f} |")


def main(base: Path) -> None:
    file = base / "project/a/b/c/file.txt"
    bare = file.with_name("bare.txt")
    for folder in (file.parent, base / "home"):
        folder.mkdir(parents=True)
    file.write_bytes(CONTENT)
    plain, journalled = (
        saferoot.Guard(base / "project", journal=journal, env={"HOME": str(base / "home")}) for journal in (False, True)
    )

    def write(guard: saferoot.Guard) -> Work:
        return lambda: guard.write(file, CONTENT).raise_for_status()

    print("| Work | µs | Beside | µs | Ratio |\n|---|--:|---|--:|--:|")
    read, bare_read = lambda: plain.read_bytes(file), lambda: file.read_bytes()
    compare("4 KB read", read, "`Path.read_bytes`", bare_read, rounds=2000, batch=20)
    compare("verified 4 KB write", write(plain), "durable write", lambda: durable_write(bare), rounds=600)
    compare("journalled 4 KB write", write(journalled), "durable write", lambda: durable_write(bare), rounds=600)


if __name__ == "__main__":
    # /tmp is often in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        main(Path(scratch))
