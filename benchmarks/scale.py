"""Peak memory, each fit in a process of its own."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.harness import Row, against, duration, require
from benchmarks.memory import alone, further_megabytes, peak_megabytes
from benchmarks.svm import SETTINGS
from fewpoints import SVC, CondensedClassifier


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
    megabytes = peak_megabytes()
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
        yield alone(_fit, options, spread)


def _fit_svm(name: str, cache_size: int) -> Row:
    X, y, *_ = data.vectors(name)
    model = SVC(C=SETTINGS[name][0], gamma=SETTINGS[name][1], cache_size=cache_size)
    model.fit(X[:: len(X) // 3000], y[:: len(X) // 3000])
    start = time.perf_counter()
    megabytes = further_megabytes(lambda: model.fit(X, y))
    seconds = time.perf_counter() - start
    return {
        "set": name,
        "data": f"{X.nbytes / 1e6:.3g} MB",
        "cache_size": cache_size,
        "fit": duration(seconds),
        "further memory": f"{megabytes:,.0f} MB",
    } | against(megabytes, (cache_size * 2**20 + 4 * X.nbytes) / 1e6, "{:,.0f} MB", at_most=True)


def svm_memory() -> Iterator[Row]:
    for name in ("mnist", "a9a", "skin", "shuttle"):
        for cache_size in (200, 20):
            yield alone(_fit_svm, name, cache_size)
