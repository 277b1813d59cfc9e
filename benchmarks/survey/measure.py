"""Timing one call against its yardstick."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from timeit import timeit
from typing import Any

from benchmarks.harness import Row, duration, race
from benchmarks.memory import further_megabytes
from benchmarks.survey.inputs import Input

Call = Callable[[], Any]
# A call that takes over a second may take this many times its floor.
_MOST_OVER_FLOOR = 3


def _seconds(calls: Mapping[str, Call]) -> dict[str, float]:
    """Return each call's best time. Brief calls are repeated, as a user's loop would."""
    first = race(calls, rounds=2, patience=1.0)
    counts = {name: int(min(0.03 / each.seconds, 200)) + 1 for name, each in first.items()}
    repeated = {
        name: partial(timeit, call, number=counts[name])
        for name, call in calls.items()
        if first[name].seconds < 0.3
    }
    later = race(repeated, rounds=3, patience=0.3)
    return {
        name: min(each.seconds, later[name].seconds / counts[name])
        if name in later
        else each.seconds
        for name, each in first.items()
    }


def row(
    task: str, title: str, seconds: float, megabytes: float, yardstick: str, other: float
) -> Row:
    """Return a row of the table. Its gap is marked if it is past what is allowed."""
    gap = seconds / other
    is_missed = (gap > _MOST_OVER_FLOOR and seconds > 1) if yardstick == "floor" else gap > 1
    return {
        "task": task,
        "input": title,
        "time": duration(seconds),
        "memory": f"{megabytes:,.0f} MB",
        "beside": f"{yardstick}, {duration(other)}",
        "time over that": f"{gap:.2g}" if gap < 10 else f"{gap:,.0f}",
        "target": "**missed**" if is_missed else "",
    }


def _measured(ours: Call, peers: Mapping[str, Call]) -> tuple[float, float, dict[str, float]]:
    rises: list[float] = []

    def watched() -> None:
        if len(rises) < 2:  # The first may load compiled code.
            rises.append(further_megabytes(ours))
        else:
            ours()

    with warnings.catch_warnings(action="ignore"):
        seconds = _seconds({"": watched, **peers})
    return seconds.pop(""), min(rises), seconds


def beside_peers(task: str, title: str, ours: Call, peers: Mapping[str, Call]) -> Row:
    seconds, megabytes, others = _measured(ours, peers)
    fastest = min(others, key=others.__getitem__)
    return row(task, title, seconds, megabytes, fastest, others[fastest])


def beside_models(
    title: str, ours: Any, others: Mapping[str, Any], tasks: Iterable[tuple[str, str, Any]]
) -> Iterator[Row]:
    """Call the same methods on each model. A task has a name, a method and its arguments."""
    for task, method, arguments in tasks:
        calls = {key: partial(getattr(each, method), *arguments) for key, each in others.items()}
        yield beside_peers(task, title, partial(getattr(ours, method), *arguments), calls)


def beside_floor(task: str, given: Input, ours: Call, n_needed: Callable[[], float]) -> Row:
    """Compare with the distances that the call turns out to need, at the rate of a block."""
    seconds, megabytes, _ = _measured(ours, {})
    return row(task, given.title, seconds, megabytes, "floor", n_needed() * given.block_rate)
