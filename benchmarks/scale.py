"""Time and peak memory on a million rows, each fit in a process of its own."""

import multiprocessing
import re
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import Row, against, duration, require
from fewpoints import CondensedClassifier


def _fit(options: dict[str, Any], spread: float) -> Row:
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=1_000_000)
    X = rng.normal(scale=spread, size=(len(y), 16))
    X += rng.normal(size=(10, 16))[y]
    CondensedClassifier(**options).fit(X[:5000], y[:5000])
    start = time.perf_counter()
    model = CondensedClassifier(random_state=0, **options).fit(X, y)
    seconds = time.perf_counter() - start
    require((model.predict(X) == y).all(), "training errors on a million rows")
    # Unlike getrusage, this leaves out the parent's memory from before the exec.
    status = Path("/proc/self/status").read_text()
    megabytes = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
    return {
        "1,000,000 x 16, float64": ", ".join(f"{key}={value!r}" for key, value in options.items()),
        "spread of a class": spread,
        "kept": f"{len(model.support_):,}",
        "fit": duration(seconds),
        "peak memory": f"{megabytes:,.0f} MB",
    } | against(megabytes, 1000, "{:,} MB", at_most=True)


def million_rows() -> Iterator[Row]:
    for options, spread in (
        ({"method": "fcnn"}, 0.6),
        ({"method": "fcnn"}, 1.0),
        ({"method": "hart"}, 0.6),
        ({"prune": True}, 0.6),
    ):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield process.submit(_fit, options, spread).result()
