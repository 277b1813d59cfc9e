"""The data sets in the folder named by FEWPOINTS_DATA; docs/benchmarks.md has the layout."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

IMAGES = {"usps", "mnist"}


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def folder() -> Path:
    if not os.environ.get("FEWPOINTS_DATA"):
        raise SystemExit("Set FEWPOINTS_DATA to the folder of data sets: see docs/benchmarks.md.")
    return Path(os.environ["FEWPOINTS_DATA"])


def stored(name: str) -> Split:
    """Return a set as stored, with ragged examples as lists of arrays."""
    with np.load(folder() / f"{name}.npz") as file:
        parts = []
        for part in ("train", "test"):
            X = file[f"X_{part}"]
            if f"offsets_{part}" in file:
                X = np.split(X, file[f"offsets_{part}"][1:-1])
            parts += [X, file[f"y_{part}"]]
    return Split(*parts)


def word_counts(name: str) -> Split:
    """Return a set of CSR rows as stored."""
    with np.load(folder() / f"{name}.npz") as file:
        X, X_test = (
            sparse.csr_matrix(
                tuple(file[f"{key}_{part}"] for key in ("data", "indices", "indptr")),
                shape=tuple(file[f"shape_{part}"]),
                dtype=np.float64,
            )
            for part in ("train", "test")
        )
        return Split(X, file["y_train"], X_test, file["y_test"])


def bag_of_words(name: str) -> Split:
    """Return word counts weighted by tf-idf, and of unit length."""
    X, y, X_test, y_test = word_counts(name)
    weighting = TfidfTransformer().fit(X)
    return Split(weighting.transform(X), y, weighting.transform(X_test), y_test)


def vectors(name: str) -> Split:
    """Return a table in float32: standardised on its training rows, or images in [0, 1]."""
    X, y, X_test, y_test = stored(name)
    if name in IMAGES:
        centre, spread = 0, float(X.max())
    else:
        centre = X.mean(axis=0, dtype=float)
        spread = X.std(axis=0, dtype=float)
        spread[spread == 0] = 1
    X, X_test = (((part - centre) / spread).astype(np.float32) for part in (X, X_test))
    return Split(X, y, X_test, y_test)
