"""Condensing with a tenth of the training labels flipped."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import data
from benchmarks.harness import Row, against, duration
from benchmarks.memory import alone, peak_megabytes
from fewpoints import CondensedClassifier

# The least accuracy, and the most seconds.
TARGETS = {
    ("banana", "srm"): (0.86, 1),
    ("banana", "optinet"): (0.82, 1),
    ("shuttle", "srm"): (0.97, 12.5),
    ("shuttle", "optinet"): (0.97, 2.4),
}
SEEDS = range(5)


def _flipped(y: Any, seed: int) -> Any:
    rng, count = np.random.default_rng(seed), y.max() + 1
    rows, noisy = rng.choice(len(y), len(y) // 10, replace=False), y.copy()
    noisy[rows] = (y[rows] + rng.integers(1, count, len(rows))) % count
    return noisy


def _fits(name: str, method: str) -> tuple[Any, float]:
    X, y, X_test, y_test = data.vectors(name)
    CondensedClassifier(method).fit(X[:2000], _flipped(y, 0)[:2000])
    found = []
    for seed in SEEDS:
        noisy, start = _flipped(y, seed), time.perf_counter()
        model = CondensedClassifier(method, random_state=seed).fit(X, noisy)
        seconds = time.perf_counter() - start
        hits = np.sum((noisy != y)[model.suspects_])
        shares = hits / max(len(model.suspects_), 1), hits / np.sum(noisy != y)
        proven = model.certificate().error_bound
        found.append((len(model.support_), model.score(X_test, y_test), seconds, proven, *shares))
    return np.mean(found, axis=0), peak_megabytes()


def _baselines(name: str) -> Iterator[Row]:
    X, y, X_test, y_test = data.vectors(name)
    editors = {
        "1-NN, all rows": None,
        "edited 1-NN": EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode", n_jobs=-1),
    }
    for title, editor in editors.items():
        found = []
        for seed in SEEDS:
            rows, start = (X, _flipped(y, seed)), time.perf_counter()
            rows = editor.fit_resample(*rows) if editor else rows
            model = KNeighborsClassifier(1).fit(*rows)
            found.append((len(rows[1]), time.perf_counter() - start, model.score(X_test, y_test)))
        kept, seconds, accuracy = np.mean(found, axis=0)
        cells = {"kept": f"{kept:,.0f}", "accuracy": f"{accuracy:.3f}", "fit": duration(seconds)}
        yield {"set": name, "method": title} | cells


def with_flipped_labels() -> Iterator[Row]:
    for name in ("banana", "shuttle", "pendigits", "letter"):
        for method in ("fcnn", "srm", "optinet"):
            (kept, accuracy, seconds, proven, precision, recall), peak = alone(_fits, name, method)
            if method == "fcnn":
                most_kept = kept / 20
            least, slowest = TARGETS.get((name, method), (None, None))
            targets = [
                against(kept, least and most_kept, "{:,.0f} kept", at_most=True),
                against(accuracy, least, "{}"),
                against(seconds, slowest, "{} s", at_most=True),
                against(peak, least and 1000, "{:,} MB", at_most=True),
            ]
            if least and name == "shuttle":
                targets += [against(precision, 0.8, "{}"), against(recall, 0.9, "{}")]
            yield {
                "set": name,
                "method": method,
                "kept": f"{kept:,.0f}",
                "accuracy": f"{accuracy:.3f}",
                "bound": f"{proven:.3f}",
                "fit": duration(seconds),
                "peak memory": f"{peak:,.0f} MB",
                "suspects: precision, recall": f"{precision:.2f}, {recall:.2f}"
                * (method != "fcnn"),
                "targets": ", ".join(filter(None, (each["target"] for each in targets))),
            }
        yield from _baselines(name)
