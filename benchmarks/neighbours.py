"""Euclidean ``predict`` beside scikit-learn and FAISS on the same kept rows, on all cores."""

from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import data
from benchmarks.condensing import TRIAL_KEPT
from benchmarks.harness import Row, against, duration, race, require
from fewpoints import CondensedClassifier


def _compare(title: str, model: Any, queries: Any) -> Row:
    kept, labels = model.prototypes_, model.prototype_labels_
    index = faiss.IndexFlatL2(kept.shape[1])
    index.add(kept)
    # In few dimensions the default is a tree, which is not always the faster.
    default, brute = (
        KNeighborsClassifier(1, algorithm=name, n_jobs=-1 if len(queries) > 1 else 1).fit(
            kept, labels
        )
        for name in ("auto", "brute")
    )
    timings = race(
        {
            "fewpoints": lambda: model.predict(queries),
            "FAISS": lambda: labels[index.search(queries, 1)[1][:, 0]],
            "scikit-learn": lambda: default.predict(queries),
            "scikit-learn, brute": lambda: brute.predict(queries),
        },
        rounds=15,
        patience=1.0,
    )
    ours = timings.pop("fewpoints")
    for peer, timing in timings.items():  # Peers break ties, and round, in their own ways.
        require(np.mean(timing.answer == ours.answer) > 0.995, f"{title}, against {peer}")
    ratio = min(timing.seconds for timing in timings.values()) / ours.seconds
    target = None if len(queries) == 1 else 1.5 if kept.shape[1] <= 64 else 1
    return {
        "set": title,
        "columns": kept.shape[1],
        "kept": f"{len(kept):,}",
        "queries": f"{len(queries):,}",
        "fewpoints": duration(ours.seconds),
        "FAISS": duration(timings.pop("FAISS").seconds),
        "scikit-learn": duration(min(timing.seconds for timing in timings.values())),
        "speed-up": f"{ratio:.3g}x",
    } | against(ratio, target, "{:g}x")


def against_peers() -> Iterator[Row]:
    for name in TRIAL_KEPT:
        X, y, X_test, _ = data.vectors(name)
        model = CondensedClassifier(random_state=0).fit(X, y)
        yield _compare(name, model, X_test)
        if name == "usps":
            yield _compare(name, model, X_test[:1])


def across_widths() -> Iterator[Row]:
    """Use batches large enough for FAISS's fastest routines, on data with no structure."""
    rng = np.random.default_rng(0)
    for columns in (2, 4, 8, 16, 32, 64, 128):
        for size in (200, 2000):
            X, queries = (rng.normal(size=(n, columns)).astype(np.float32) for n in (size, 100_000))
            # With labels unrelated to the rows, nearly all are kept.
            y = np.arange(size) % 100
            yield _compare("Gaussian", CondensedClassifier(random_state=0).fit(X, y), queries)
