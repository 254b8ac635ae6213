"""How the back ends run a model's commands. Each of the frameworks depends on anyio."""

import threading
from collections.abc import Callable

import anyio.to_thread

from ._errors import CommandRefused
from ._records import Answer, Question
from ._run import Completed

REFUSED_STATUS = 3
"""As `saferoot run` exits when it does not start a command."""


async def cancellable(run: Callable[[threading.Event], Completed]) -> Completed:
    """Runs in a thread. The event is set when the task is cancelled, which stops the command."""
    cancel = threading.Event()
    try:
        return await anyio.to_thread.run_sync(run, cancel, abandon_on_cancel=True)
    finally:
        cancel.set()


def not_started(error: OSError | ValueError) -> Completed:
    """A result for the model, in place of an exception that would end its run."""
    reason = str(error) if isinstance(error, CommandRefused) else f"NOT RUN: {error}"
    return Completed(REFUSED_STATUS, "", "", f"[saferoot] {reason}")


def approved_already(question: Question) -> Answer:
    """The `ask` for a command whose approval came before it was started."""
    return "once"
