"""``CoresetSVC``: size, accuracy, certificate and growth with the sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import svm

from benchmarks import data
from benchmarks.harness import Row, against, duration, race
from fewpoints import CoresetSVC

_SEEDS = range(3)


def _row(task: str, split: data.Split, settings: dict[str, Any], targets: Any) -> Row:
    X, y, X_test, y_test = split
    models = [CoresetSVC(random_state=seed, **settings).fit(X, y) for seed in _SEEDS]
    exact = svm.SVC(gamma=settings.get("gamma", "scale"), cache_size=2000)
    timings = race({"ours": lambda: models[0].fit(X, y), "peer": lambda: exact.fit(X, y)})
    vectors, accuracy, bound = np.mean(
        [(len(m.support_), m.score(X_test, y_test), m.certificate().error_bound) for m in models], 0
    )
    exact_accuracy = exact.score(X_test, y_test)
    ratio = timings["peer"].seconds / timings["ours"].seconds
    most, least, highest = targets or (int(0.8 * len(exact.support_)), exact_accuracy - 0.005, None)
    cells = [
        against(vectors, most, "{:,}", at_most=True),
        against(accuracy, least, "{:.4f}"),
        against(bound, highest, "{:g}", at_most=True) if targets else against(ratio, 1, "{:g}x"),
    ]
    return {
        "task": task,
        "rows": f"{len(X):,}",
        "vectors": f"{vectors:,.0f}",
        "accuracy": f"{accuracy:.4f}",
        "certificate": f"{bound:.3g}",
        "fit": duration(timings["ours"].seconds),
        "scikit-learn's SVC: vectors, accuracy": f"{len(exact.support_):,}, {exact_accuracy:.4f}",
        "speed-up": f"{ratio:.2g}x",
        "targets": ", ".join(cell["target"] for cell in cells),
    }


def on_digits() -> Iterator[Row]:
    X, y, X_test, y_test = data.vectors("mnist")
    for digits, targets in {(0, 1): (80, 0.999, 0.012), (3, 5): (650, 0.992, 0.075)}.items():
        train, test = np.isin(y, digits), np.isin(y_test, digits)
        split = data.Split(X[train], y[train], X_test[test], y_test[test])
        task = "mnist {} against {}".format(*digits)
        yield _row(task, split, {"epsilon": 0.5, "gamma": 0.0134}, targets)
    yield _row("usps, all defaults", data.vectors("usps"), {}, None)


def _separable(n_rows: int, rng: Any) -> tuple[Any, Any]:
    """Return points in a cube, labelled by a wavy surface, with none near it."""
    X = rng.uniform(-1, 1, (2 * n_rows, 5))
    height = X[:, 0] - 0.5 * np.sin(3 * X[:, 1]) * np.cos(2 * X[:, 2])
    clear = np.flatnonzero(np.abs(height) > 0.2)[:n_rows]
    return X[clear], height[clear] > 0


def at_a_fixed_margin() -> Iterator[Row]:
    first = None
    for n_rows in (10_000, 100_000, 1_000_000):
        X, y = _separable(n_rows, np.random.default_rng(0))
        fit = race({"": lambda X=X, y=y: CoresetSVC(random_state=0).fit(X, y)})[""]
        size = len(fit.answer.support_)
        first = first or (size, fit.seconds / (n_rows * size))
        growth = size / first[0], fit.seconds / (n_rows * size) / first[1]
        yield {
            "rows": f"{n_rows:,}",
            "vectors": size,
            "certificate": f"{fit.answer.certificate().error_bound:.2g}",
            "fit": duration(fit.seconds),
            "for each row and vector": duration(fit.seconds / (n_rows * size)),
            "growth: vectors, that time": "{:.2g}x, {:.2g}x".format(*growth),
            "targets": ", ".join(
                against(value, most, "{:g}x", at_most=True)["target"]
                for value, most in zip(growth, (2, 1), strict=True)
            ),
        }
