"""The guard's verbs as coroutines."""

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._guard import Guard, StrPath
from ._run import Completed

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _in_thread(
    verb: Callable[Concatenate[Guard, Arguments], Result],
) -> Callable[Concatenate["AsyncGuard", Arguments], Coroutine[Any, Any, Result]]:
    @functools.wraps(verb)
    async def call(self: "AsyncGuard", /, *args: Arguments.args, **named: Arguments.kwargs) -> Result:
        return await asyncio.to_thread(verb, self.guard, *args, **named)

    return call


class AsyncGuard:
    """A guard for asyncio. Each call runs in a thread. A change that has begun goes on if its task is cancelled."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard

    check = _in_thread(Guard.check)
    check_remove = _in_thread(Guard.check_remove)
    check_move = _in_thread(Guard.check_move)
    check_command = _in_thread(Guard.check_command)
    approve = _in_thread(Guard.approve)
    read_bytes = _in_thread(Guard.read_bytes)
    read_text = _in_thread(Guard.read_text)
    read_text_with_hash = _in_thread(Guard.read_text_with_hash)
    list = _in_thread(Guard.list)
    info = _in_thread(Guard.info)
    search = _in_thread(Guard.search)
    mask = _in_thread(Guard.mask)
    write = _in_thread(Guard.write)
    append = _in_thread(Guard.append)
    edit = _in_thread(Guard.edit)
    edit_many = _in_thread(Guard.edit_many)
    patch = _in_thread(Guard.patch)
    move = _in_thread(Guard.move)
    copy = _in_thread(Guard.copy)
    remove = _in_thread(Guard.remove)
    mkdir = _in_thread(Guard.mkdir)
    env_keys = _in_thread(Guard.env_keys)
    set_env = _in_thread(Guard.set_env)
    generate_env = _in_thread(Guard.generate_env)
    unset_env = _in_thread(Guard.unset_env)
    undo = _in_thread(Guard.undo)
    diff = _in_thread(Guard.diff)
    log = _in_thread(Guard.log)
    why = _in_thread(Guard.why)
    status = _in_thread(Guard.status)
    footer = _in_thread(Guard.footer)

    async def run(self, command: StrPath | Sequence[StrPath], **options: Any) -> Completed:
        """As `Guard.run`. Cancelling the task stops the command."""
        cancel = threading.Event()
        try:
            return await asyncio.to_thread(self.guard.run, command, cancel=cancel, **options)
        finally:
            cancel.set()
