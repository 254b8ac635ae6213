"""Makes each run of a framework's agent one turn."""

import collections
import threading

from ._guard import Guard

MOST_RUNS_AT_ONCE = 256


class Turns:
    """A turn lasts until the next run begins, so that `footer` and `undo("turn")` work after a run."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._runs: collections.deque[object] = collections.deque(maxlen=MOST_RUNS_AT_ONCE)
        self._lock = threading.Lock()

    def enter(self, run: object | None) -> None:
        """`run` is any object that the framework makes anew for each run."""
        with self._lock:
            if run is not None and not any(run is known for known in self._runs):
                self._runs.append(run)
                self._guard.begin_turn()
