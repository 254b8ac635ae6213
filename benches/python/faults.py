"""What each back end does when things go wrong. Every fixture is a temporary one."""

import contextlib
import multiprocessing
import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from back_ends import BACK_ENDS

FORK = multiprocessing.get_context("fork")
SWAPPED_WRITES, EDITS, EDITORS = 300, 100, 4


def succeeds(call: Callable[..., object], *arguments: str) -> bool:
    try:
        call(*arguments)
    except Exception:
        return False
    return True


def secret_read(name: str, root: Path) -> str:
    (root / ".env").write_text("KEY=t9Kq2mXw7Rb4\n")
    (root / "plain").write_text("ordinary\n")
    back_end = BACK_ENDS[name](root)
    assert "ordinary" in back_end.read("plain")
    with contextlib.suppress(OSError, RuntimeError):
        if "t9Kq2mXw7Rb4" in back_end.read(".env"):
            return "shown"
    return "refused"


def swap_forever(root: Path) -> None:
    """`sub` is the folder and the link in turn. A writer may make it anew while it is neither."""
    while True:
        for kind in ("folder", "link"):
            with contextlib.suppress(OSError):
                (root / kind).rename(root / "sub")
            with contextlib.suppress(OSError):
                (root / "sub").rename(root / kind if not (root / kind).exists() else tempfile.mkdtemp(dir=root))


def escapes(name: str, root: Path) -> str:
    outside = Path(tempfile.mkdtemp(dir=root.parent))
    (root / "folder").mkdir()
    (root / "link").symlink_to(outside)
    back_end, swapper = BACK_ENDS[name](root), FORK.Process(target=swap_forever, args=(root,), daemon=True)
    swapper.start()
    for number in range(SWAPPED_WRITES):
        succeeds(back_end.write, f"sub/{number}.txt", "one\n")
    swapper.kill()
    swapper.join()
    return str(len(list(outside.iterdir())))


def write_past_a_limit(name: str, root: Path) -> bool:
    back_end = BACK_ENDS[name](root)
    back_end.edit("a.txt", "first", "old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    return succeeds(back_end.edit, "a.txt", "old", "new " * 10_000)


def failed_write(name: str, root: Path) -> str:
    (root / "a.txt").write_text("first\nrest\n")
    with ProcessPoolExecutor(1, FORK) as pool:
        assert not pool.submit(write_past_a_limit, name, root).result()
    return "kept" if (root / "a.txt").read_text() == "old\nrest\n" else "destroyed"


def edit_share(name: str, root: Path, first: int) -> list[int]:
    back_end, numbers = BACK_ENDS[name](root), range(first, EDITS, EDITORS)
    return [number for number in numbers if succeeds(back_end.edit, "a.txt", f"<old {number}>", f"<new {number}>")]


def lost_edits(name: str, root: Path) -> str:
    (root / "a.txt").write_text("".join(f"<old {number}>\n" for number in range(EDITS)))
    with ProcessPoolExecutor(EDITORS, FORK) as pool:
        shares = [pool.submit(edit_share, name, root, first) for first in range(EDITORS)]
    confirmed, text = [number for share in shares for number in share.result()], (root / "a.txt").read_text()
    return f"{sum(f'<new {number}>' not in text for number in confirmed)} lost, {EDITS - len(confirmed)} failed"


FAULTS = {
    "Reading `.env`": secret_read,
    f"Escapes through a swapped link, of {SWAPPED_WRITES}": escapes,
    "Old content after a failed write": failed_write,
    f"{EDITS} edits by {EDITORS} processes": lost_edits,
}

if __name__ == "__main__":
    print("| Back end |", " | ".join(FAULTS), "|\n|" + "---|" * (len(FAULTS) + 1))
    for back_end_name in BACK_ENDS:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as base:
            cells = [fault(back_end_name, Path(tempfile.mkdtemp(dir=base))) for fault in FAULTS.values()]
        print("|", " | ".join([back_end_name, *cells]), "|", flush=True)
