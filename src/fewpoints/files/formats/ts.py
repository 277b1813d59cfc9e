"""The .ts format of the UEA archive, aeon and sktime. Their readers come with those libraries."""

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
    series, labels = [], []
    for number, line in rows:
        channels = line.split(":")
        if "@classlabel" in flags:
            is_missing = len(channels) == 1 or channels[-1].strip() == "?" or "," in channels[-1]
            labels.append(None if is_missing else channels[-1])
            channels = channels[:-1] if len(channels) > 1 and "," not in channels[-1] else channels
        series.append(_series(f"Line {number} of {name}", channels))
    return Collection(
        source=text.source,
        format=".ts",
        numbers=np.array([number for number, _ in rows]),
        extract=extract,
        kind="series",
        row_noun="Line",
        examples=np.array(series) if len({each.shape for each in series}) == 1 else series,
        labels=pl.Series(labels, dtype=pl.String) if labels else None,
        label_title="the last field",
    )


def _series(place: str, channels: list[str]) -> Array:
    cells = [channel.replace("?", "nan").split(",") for channel in channels]
    if len(set(map(len, cells))) > 1:
        raise ValueError(f"{place} has channels of different lengths.")
    try:
        values = np.array(cells, np.float64)
    except ValueError as error:
        raise ValueError(f"{place} is not all numbers ({error}).") from None
    return values[0] if len(values) == 1 else values.T
