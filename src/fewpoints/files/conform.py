"""Bringing examples into the form that a kind of distance takes."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from fewpoints.compiled.jit import Array
from fewpoints.errors import RowError
from fewpoints.files.contents import Kind
from fewpoints.files.source import check_shape


def conform(X: Any, kind: Kind, as_rows: bool, name: str) -> Any:
    """Return examples of that kind; with ``as_rows``, as a matrix. Raise if they cannot be."""
    if isinstance(X, pl.DataFrame):
        return X
    are_strings = isinstance(X, np.ndarray) and X.ndim == 1
    if are_strings != (kind == "strings"):
        if are_strings:
            raise ValueError(f"{name} holds strings, which only --metric levenshtein can compare.")
        raise ValueError(f"The edit distance needs text, but {name} holds numbers.")
    if are_strings or (kind in ("sparse", "histograms") and sparse.issparse(X)):
        return X
    if sparse.issparse(X):
        check_shape(name, *X.shape)
        X = X.toarray()
    if kind == "sets" and np.ndim(X[0]) != 2:
        raise ValueError(
            f"{name} holds no point sets. Give each in one cell, as in [[0, 1], [2, 3]], or use "
            "an .npz file with offsets."
        )
    if kind in ("series", "sets") and not as_rows:
        return _unpadded(X)
    for row, example in enumerate(X if isinstance(X, list) else ()):
        if example.shape != X[0].shape:
            raise RowError(
                row,
                f"has {len(example)} steps, but the first has {len(X[0])}. Of the distances, only "
                "dtw and hausdorff take unequal lengths.",
            )
    return np.asarray(X).reshape(len(X), -1)


def _unpadded(X: Any) -> Any:
    """Cut off the gaps that fill out short examples, and refuse any others."""
    if isinstance(X, np.ndarray) and not np.isnan(X).any():
        return X
    return [_cut(row, example) for row, example in enumerate(X)]


def _cut(row: int, example: Array) -> Array:
    gaps = np.isnan(example).reshape(len(example), -1) if example.size else np.zeros((0, 1), bool)
    length = np.flatnonzero(~gaps.all(axis=1)).max(initial=-1) + 1
    if gaps[:length].any():
        step = gaps.any(axis=1).argmax() + 1
        raise RowError(row, f"has a gap at step {step}. Only its end may be empty: fill the gap.")
    return example[:length]
