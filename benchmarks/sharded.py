"""Data on Dask: larger than memory on one machine, and on two worker processes."""

import logging
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from benchmarks import data
from benchmarks.harness import Row, against, duration, race
from benchmarks.memory import alone, peak_megabytes
from fewpoints import CondensedClassifier, CoresetSVC, PrototypeClassifier, SpanClassifier

_FILE_ROWS, _WIDTH, _RARE = 250_000, 32, 200
_CENTRES = np.random.default_rng(0).normal(scale=0.7, size=(13, _WIDTH))


def _rows(count: int, n_rare: int, seed: int) -> tuple[Any, Any]:
    """Return three overlapping classes of four clusters each, and last a class of one cluster."""
    rng = np.random.default_rng([1, seed])
    clusters = np.append(rng.integers(12, size=count - n_rare), np.full(n_rare, 12))
    X = rng.standard_normal((count, _WIDTH), np.float32) + _CENTRES.astype(np.float32)[clusters]
    return X, clusters // 4


def _write(folder: Path, n_files: int) -> None:
    for number in range(n_files):
        X, y = _rows(_FILE_ROWS, _RARE * (number == n_files - 1), number)
        pl.DataFrame(X).with_columns(y=y).write_parquet(folder / f"{number:03}.parquet")


def _fit_folder(folder: str, class_weight: Any) -> tuple[float, ...]:
    import dask.dataframe as dd

    frame = dd.read_parquet(folder)
    model = SpanClassifier(200, class_weight=class_weight, random_state=0)
    X, y = _rows(100_000, 2000, 10**6)
    clone(model).fit(X[::20], y[::20])
    start = time.perf_counter()
    model.fit(frame.drop(columns="y"), frame.y)
    seconds, peak = time.perf_counter() - start, peak_megabytes()
    right = model.predict(pl.DataFrame(X)) == y
    return seconds, peak, right[y < 3].mean(), right[y == 3].mean()


def beyond_memory() -> Iterator[Row]:
    fewer = {}
    for n_files in (8, 80):
        with tempfile.TemporaryDirectory() as folder:
            alone(_write, Path(folder), n_files)
            size = sum(file.stat().st_size for file in Path(folder).iterdir())
            for weights in (None, "balanced"):
                seconds, peak, accuracy, recall = alone(_fit_folder, folder, weights)
                growth = seconds / fewer.setdefault(weights, seconds)
                yield {
                    "rows": f"{n_files * _FILE_ROWS:,} ({size / 1e9:.2f} GB)",
                    "class_weight": weights,
                    "fit": duration(seconds),
                    "peak memory": f"{peak:,.0f} MB",
                    "memory target": against(peak, 1500, "{:,} MB", at_most=True)["target"],
                    "growth": f"{growth:.1f}x" * (n_files > 8),
                    "growth target": against(
                        growth, 12 if n_files > 8 else None, "{}x", at_most=True
                    )["target"],
                    "accuracy, common classes": f"{accuracy:.4f}",
                    "rare class found": f"{recall:.3f}",
                }


class _Traffic(logging.Handler):
    """Adds up what the driver and the workers send each other."""

    def __init__(self) -> None:
        super().__init__()
        self.rounds = self.sent = self.received = 0

    def emit(self, record: Any) -> None:
        if record.msg.startswith("Sent"):
            self.sent += record.args[0]
        else:
            self.rounds, self.received = self.rounds + 1, self.received + record.args[0]


def _fitted(model: Any, X: Any, y: Any, scheduler: Any = None) -> Any:
    import dask

    with dask.config.set(scheduler=scheduler):
        return clone(model).fit(X, y)


def on_two_workers() -> Iterator[Row]:
    import dask.array as da
    from distributed import Client, LocalCluster

    X, y, X_test, y_test = data.vectors("covertype_part")
    options: Any = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    log = logging.getLogger("fewpoints.cluster")
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        halves = [
            client.scatter([np.array_split(each, 2)[n] for each in (X, y)], workers=[name])
            for n, name in enumerate(client.nthreads())
        ]
        lazy = [
            da.concatenate(
                [
                    da.from_delayed(half[n], part.shape, part.dtype)
                    for half, part in zip(halves, np.array_split(whole, 2), strict=True)
                ]
            )
            for n, whole in enumerate((X, y))
        ]
        for model in (
            SpanClassifier(300),
            PrototypeClassifier(300),
            CondensedClassifier(),
            CoresetSVC(max_support=300),
        ):
            title = f"`{model}`"
            model.set_params(random_state=0)
            runs = {
                "memory": partial(_fitted, model, X, y),
                "workers": partial(_fitted, model, *lazy, client),
            }
            # Small fits first, so that nothing is left to compile or to load.
            _fitted(model, X[::60], y[::60])
            _fitted(model, *(each[::60] for each in lazy), client)
            log.addHandler(traffic := _Traffic())
            log.setLevel(logging.DEBUG)
            times = race(runs, rounds=1)
            log.removeHandler(traffic)
            ratio = times["workers"].seconds / times["memory"].seconds
            yield {
                "model": title,
                "kept": f"{len(times['workers'].answer.support_):,}",
                "in memory": duration(times["memory"].seconds),
                "two workers": duration(times["workers"].seconds),
                "ratio": f"{ratio:.2f}",
                **against(ratio, 1.5, "{}", at_most=True),
                "accuracies": ", ".join(
                    f"{each.answer.score(X_test, y_test):.4f}" for each in times.values()
                ),
                "rounds": traffic.rounds,
                "to each shard, a round": f"{traffic.sent / traffic.rounds / 1e3:,.0f} kB",
                "from all, a round": f"{traffic.received / traffic.rounds / 1e3:,.0f} kB",
            }
