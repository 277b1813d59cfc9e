"""LIBSVM's sparse text, through scikit-learn's reader."""

import io
import re
from bisect import bisect_left
from typing import Any

import numpy as np
import polars as pl

from fewpoints.files.contents import Collection
from fewpoints.files.formats.lines import line_extractor, meaningful_lines
from fewpoints.files.source import Text, too_large

_FIRST_PAIRS = re.compile(
    r"(\s*(#.*|[^\s:,;]+)[ \t]*[\r\n])*"  # Comments, and rows of just a label.
    r"\s*([^\s:]+[ \t]+)?(qid:\d+[ \t]+)?\d+:[-+.\deE]+(\s+\d+:|\s*$|[ \t]*[\r\n#])"
)
# Solvers hold a few dense rows of this length.
_MOST_FEATURES = 50_000_000


def recognises(text: str) -> bool:
    """Tell whether text begins with lines of a label and index:value pairs."""
    return bool(_FIRST_PAIRS.match(text[: 2**16]))


def _matrix(lines: list[str]) -> Any:
    from sklearn.datasets import load_svmlight_file  # Slow to import.

    content = io.BytesIO("".join(f"0 {line}\n" for line in lines).encode())
    return load_svmlight_file(content, zero_based=True)[0]


def _fails(lines: list[str]) -> bool:
    try:
        _matrix(lines)
    except (ValueError, OverflowError):
        return True
    return False


def read(text: Text) -> Collection:
    """Read the rows with each index as its column, and the labels as they are spelled."""
    numbers, bodies = [], []
    labels: list[str | None] = []
    for number, line in meaningful_lines(text, "#"):
        first, *rest = line.split(maxsplit=1)
        numbers.append(number)
        labels.append(None if ":" in first else first)
        bodies.append(line if ":" in first else "".join(rest))
    name = text.source.name
    try:
        X = _matrix(bodies)
    except (ValueError, OverflowError) as error:
        # The reader names no line, so the shortest run that fails is found by bisection.
        row = bisect_left(range(len(bodies)), True, key=lambda last: _fails(bodies[: last + 1]))
        reason = str(error).rstrip(".")
        raise ValueError(
            f"Line {numbers[row]} of {name} is not rising index:value pairs ({reason})."
        ) from None
    if X.shape[1] > _MOST_FEATURES:
        raise too_large(name, f"{X.shape[1]:,} features", _MOST_FEATURES)
    cells = pl.Series(labels, dtype=pl.String)
    if cells.str.contains(",").any():
        number = numbers[cells.str.contains(",").arg_true()[0]]
        raise ValueError(f"Line {number} of {name} has several labels, but a row takes one.")
    return Collection(
        source=text.source,
        format="LIBSVM",
        numbers=np.array(numbers),
        extract=line_extractor(text, 0),
        kind="sparse",
        row_noun="Line",
        examples=X,
        labels=_spelled_alike(cells) if cells.count() else None,
        label_title="the first field",
    )


def _spelled_alike(labels: pl.Series) -> pl.Series:
    """Spell each number as it first comes: to LIBSVM, +1 and 1 are one class."""
    spellings = labels.drop_nulls().unique(maintain_order=True)
    values = spellings.cast(pl.Float64, strict=False)
    firsts: dict[float, str] = {}
    same = {
        spelling: firsts.setdefault(value, spelling)
        for spelling, value in zip(spellings, values, strict=True)
        if value is not None
    }
    return labels.replace(same)
