"""Saving and loading."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import joblib
import numpy as np

from benchmarks.harness import Row
from benchmarks.survey import inputs
from benchmarks.survey.measure import beside_peers
from fewpoints import SVC, CondensedClassifier, SpanClassifier, load, save


def saving() -> Iterator[Row]:
    """The peer pickles the same model. Loading counts up to the first answer."""
    for given, model in (
        (inputs.table(100), SpanClassifier()),
        (inputs.table(10_000), SpanClassifier(200)),
        (inputs.table(10_000, n_classes=200), SVC()),
        (inputs.table(20_000, 512, dtype=np.float32), CondensedClassifier()),
        (inputs.documents(10_000), CondensedClassifier(metric="cosine")),
        (inputs.series(2000, is_equal=False), CondensedClassifier(metric="dtw")),
        (inputs.strings(20_000), CondensedClassifier(metric="levenshtein")),
    ):
        model.fit(given.X, given.y)
        title, one = f"{given.title}, {len(model.support_):,} kept", given.queries[:1]
        name = type(model).__name__
        with tempfile.TemporaryDirectory() as folder:
            own, other = Path(folder, "own"), Path(folder, "other")
            by_joblib = {"joblib": partial(joblib.dump, model, other)}
            yield beside_peers(f"save {name}", title, partial(save, model, own), by_joblib)
            yield beside_peers(
                f"load {name}",
                title,
                lambda own=own, one=one: load(own).predict(one),
                {"joblib": lambda other=other, one=one: joblib.load(other).predict(one)},
            )
