"""Full 1-NN on ``pairwise``, against the errors that the UCR archive publishes."""

import csv
from collections.abc import Iterator
from typing import Any

from benchmarks import data
from benchmarks.harness import Row, require
from fewpoints import pairwise

WITH_WINDOW = ["FaceAll", "FiftyWords", "MedicalImages", "SwedishLeaf"]
FULL_ONLY = ["GunPoint", "ItalyPowerDemand", "PhalangesOutlinesCorrect", "Strawberry"]


def _check(name: str, params: dict[str, Any], published: str) -> str:
    X, y, X_test, y_test = data.stored(name)
    nearest = pairwise(X_test, X, metric="dtw", metric_params=params).argmin(axis=1)
    error = f"{(y[nearest] != y_test).mean():.4f}"
    require(error == published, f"{name} with {params}: {error}, published {published}")
    return f"{error} ({published})"


def published_errors() -> Iterator[Row]:
    with (data.folder() / "ucr_1nn_errors.csv").open(encoding="utf-8") as file:
        archive = {row["name"]: row for row in csv.DictReader(file)}
    for name in WITH_WINDOW + FULL_ONLY:
        entry = archive[name]
        row = {"set": name, "full DTW (published)": _check(name, {}, entry["dtw_full"])}
        if name in WITH_WINDOW:
            window = {"window_fraction": int(entry["learned_window_percent"]) / 100}
            row["learned window (published)"] = _check(name, window, entry["dtw_learned"])
        yield row
