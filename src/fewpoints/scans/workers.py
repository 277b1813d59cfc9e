"""Threads for one call or one fit, with BLAS held to one thread beneath them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from typing import Any, Self, TypeVar

import joblib
import numba
from threadpoolctl import ThreadpoolController

from fewpoints.spaces.parameters import is_whole

Task = TypeVar("Task")
Result = TypeVar("Result")


class _OneBlasThread:
    """The limit is process-wide, so the first user sets it and the last restores it."""

    def __init__(self) -> None:
        self._controller: Any = None
        self._limit: Any = None
        self._users = 0
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._controller = self._controller or ThreadpoolController()
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()
if hasattr(os, "register_at_fork"):  # Another thread may hold the lock during a fork.
    os.register_at_fork(after_in_child=_one_blas_thread.renew_lock)


@cache
def _cores() -> int:
    # joblib knows container quotas, and gives its workers their share through numba's.
    return int(min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS))


class Workers:
    """Runs tiles on the calling thread and on helpers, which start only when needed.

    A pool that outlived the call would hang in a forked child.
    """

    def __init__(self, n_jobs: int | None, threaded: bool = True) -> None:
        if n_jobs is None:
            self.count = _cores() if threaded else 1
        elif is_whole(n_jobs) and n_jobs:
            self.count = n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)
        else:
            raise ValueError(f"n_jobs must be None or a non-zero integer, not {n_jobs!r}.")
        self._resources = ExitStack()
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Return the results in the order of the tasks."""
        if len(tasks) <= 1:
            return [function(task) for task in tasks]
        if self._pool is None:
            self._resources.enter_context(_one_blas_thread)
            self._pool = self._resources.enter_context(ThreadPoolExecutor(self.count))
        waiting = deque(range(len(tasks)))
        results: list[Any] = [None] * len(tasks)

        def work() -> None:
            try:
                while True:
                    try:
                        number = waiting.popleft()
                    except IndexError:
                        return
                    results[number] = function(tasks[number])
            finally:
                waiting.clear()  # After an error or Ctrl-C, the others stop too.

        helpers = [self._pool.submit(work) for _ in range(min(self.count, len(tasks)) - 1)]
        work()
        for helper in helpers:
            helper.result()
        return results
