"""Parquet, through polars."""

import io

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files.contents import Grid
from fewpoints.files.source import Source, check_shape


def read(source: Source, content: bytes) -> Grid:
    """Read the columns with their types."""
    try:
        scan = pl.scan_parquet(content)
        check_shape(source.name, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"{source.name} cannot be read as Parquet ({error}).") from None

    def extract(numbers: Array) -> bytes:
        frame[numbers - 1].write_parquet(file := io.BytesIO())
        return file.getvalue()

    # That is where pandas keeps its row index.
    columns = [each for each in frame if not each.name.startswith("__index_level_")]
    cells = pl.DataFrame([each.rename(f"column_{place}") for place, each in enumerate(columns)])
    return Grid(
        source=source,
        format="Parquet",
        numbers=np.arange(len(frame)) + 1,
        extract=extract,
        cells=cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None)),
        names=tuple(each.name for each in columns),
    )
