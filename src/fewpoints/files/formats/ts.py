"""The .ts format of the UEA archive, aeon and sktime. Their readers come with those libraries."""

from typing import Any

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files.contents import Collection
from fewpoints.files.formats.lines import split_at_data
from fewpoints.files.source import Text


def read(text: Text) -> Collection:
    """Read series of (steps, channels), of any lengths."""
    heading, rows, extract = split_at_data(text, "#%")
    name = text.source.name
    flags = {words[0] for _, line in heading if (words := line.lower().split())[1:2] == ["true"]}
    if "@timestamps" in flags:
        raise ValueError(f"{name} has time stamps, which no distance here uses. Save it without.")
    if "@targetlabel" in flags:
        raise ValueError(f"{name} has numeric targets for regression, not classes.")
    bodies = [line for _, line in rows]
    labels = None
    if "@classlabel" in flags:
        bodies, labels = map(list, zip(*map(_split_off_label, bodies), strict=True))
    numbers = [number for number, _ in rows]
    return Collection(
        source=text.source,
        format=".ts",
        numbers=np.array(numbers),
        extract=extract,
        kind="series",
        row_noun="Line",
        examples=_examples(name, numbers, bodies),
        labels=None if labels is None else pl.Series(labels, dtype=pl.String),
        label_title="the last field",
    )


def _split_off_label(line: str) -> tuple[str, str | None]:
    body, colon, last = line.rpartition(":")
    if not colon or "," in last:
        return line, None
    return body, None if last.strip() == "?" else last


def _examples(name: str, numbers: list[int], bodies: list[str]) -> Any:
    """Return an array if all series have one shape, and else a list."""
    if (alike := _if_plain_and_alike(pl.Series(bodies))) is not None:
        return alike
    lines = zip(numbers, bodies, strict=True)
    series = [_series(f"Line {number} of {name}", body) for number, body in lines]
    return np.array(series) if len({each.shape for each in series}) == 1 else series


def _if_plain_and_alike(bodies: pl.Series) -> Array | None:
    """Read all series at once, if they have one shape and nothing but numbers."""
    channels = bodies.str.split(":")
    steps = channels.explode().str.split(",")
    if channels.list.len().n_unique() > 1 or steps.list.len().n_unique() > 1:
        return None
    cells = steps.explode().cast(pl.Float64, strict=False)
    if cells.has_nulls():
        return None
    values = cells.to_numpy(writable=True).reshape(len(bodies), len(steps) // len(bodies), -1)
    return values[:, 0] if values.shape[1] == 1 else values.transpose(0, 2, 1).copy()


def _series(place: str, body: str) -> Array:
    cells = [channel.split(",") for channel in body.replace("?", "nan").split(":")]
    if len(set(map(len, cells))) > 1:
        raise ValueError(f"{place} has channels of different lengths.")
    try:
        values = np.array(cells, np.float64)
    except ValueError as error:
        raise ValueError(f"{place} is not all numbers ({error}).") from None
    return values[0] if len(values) == 1 else values.T
