"""A service with a guard for each user. They share a journal and a session's name, and see nothing of each other."""

import asyncio
import tempfile
from pathlib import Path

import saferoot


async def serve(data: Path, user: str, calls: list[tuple[str, dict[str, str]]]) -> str:
    """One request. `user` comes from the service's own sign-in, and the calls from a model."""
    workspace = data / "users" / user
    workspace.mkdir(parents=True, exist_ok=True)
    with saferoot.Guard.project(workspace, read_root=workspace, journal=data / "journal", session="chat-1") as guard:
        tools = guard.tools()
        results = [(await tools.acall(name, arguments)).text for name, arguments in calls]
        footer = await saferoot.AsyncGuard(guard).footer(end_turn=True)
    return "\n".join([f"--- {user}", *results, footer or "Every change landed."])


async def main(data: Path) -> None:
    first = [("write_file", {"path": "plan.md", "content": "Mine.\n"}), ("write_file", {"path": ".env", "content": ""})]
    second = [("read_text_file", {"path": "../first/plan.md"}), ("write_file", {"path": "own.md", "content": "Hi.\n"})]
    print(*await asyncio.gather(serve(data, "first", first), serve(data, "second", second)), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
