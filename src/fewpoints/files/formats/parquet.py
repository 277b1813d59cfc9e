"""Parquet, through polars: one file whole, or a folder or a pattern of files in pieces."""

import glob
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from fewpoints.compiled.jit import Array
from fewpoints.files.contents import Grid
from fewpoints.files.source import Source, check_shape

PIECE_VALUES = 8_000_000


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"{name} cannot be read as Parquet ({error}).") from None


def _shape(scan: pl.LazyFrame) -> tuple[int, int]:
    return scan.select(pl.len()).collect().item(), len(scan.collect_schema())


def read(source: Source, content: bytes) -> Grid:
    """Read the columns with their types."""
    with _reading(source.name):
        check_shape(source.name, *_shape(scan := pl.scan_parquet(content)))
        frame = scan.collect()
    return as_grid(source, frame, np.arange(len(frame)) + 1)


def as_grid(source: Source, frame: pl.DataFrame, numbers: Array) -> Grid:
    """Return a frame whose rows have those numbers."""

    def extract(wanted: Array) -> bytes:
        frame[numbers.searchsorted(wanted)].write_parquet(file := io.BytesIO())
        return file.getvalue()

    # That is where pandas and Dask keep their row index.
    columns = [
        each
        for each in frame
        if not each.name.startswith(("__index_level_", "__null_dask_index__"))
    ]
    cells = pl.DataFrame([each.rename(f"column_{place}") for place, each in enumerate(columns)])
    return Grid(
        source=source,
        format="Parquet",
        numbers=numbers,
        extract=extract,
        cells=cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None)),
        names=tuple(each.name for each in columns),
    )


class Piece(NamedTuple):
    """Some rows of one file, few enough to hold."""

    # As the user would name it, and as any worker finds it.
    name: str
    path: Path
    start: int
    n_rows: int
    # Columns that are written as folders, as in label=cat/.
    constants: dict[str, str]

    def frame(self) -> pl.DataFrame:
        with _reading(self.name):
            rows = _scan(self.path).slice(self.start, self.n_rows).collect()
        own = {key: pl.lit(value) for key, value in self.constants.items() if key not in rows}
        return rows.with_columns(**own)

    def read(self, source: Source) -> Grid:
        numbers = self.start + np.arange(self.n_rows) + 1
        return as_grid(source._replace(name=self.name), self.frame(), numbers)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(1000)
    return start.startswith(b"PAR1") and b"\0" in start


def names_many(name: str) -> bool:
    """Tell whether a name is a folder or a pattern."""
    return Path(name).is_dir() or (not Path(name).exists() and any(mark in name for mark in "*?["))


def pieces(name: str) -> list[Piece] | None:
    """Return the rows of a Parquet file, or of many in order. Any other file gives None."""
    root = Path(name)
    if not names_many(name):
        return _pieces_of(root, ()) if _is_parquet(root) else None
    found = root.rglob("*") if root.is_dir() else map(Path, glob.glob(name, recursive=True))
    own = {
        path: path.relative_to(root).parts if root.is_dir() else path.parts[-1:]
        for path in found
        if path.is_file()
    }
    # Writers keep their notes under such names.
    paths = sorted(
        (path for path in own if not any(part[0] in "._" for part in own[path])), key=_naturally
    )
    if strays := [path for path in paths if not _is_parquet(path)]:
        raise ValueError(
            f"{strays[0]} is not Parquet, and only Parquet files can be read together. "
            "Choose those with a pattern, as in 'data/*.parquet'."
        )
    folders = {path: own[path][:-1] if root.is_dir() else path.parts[:-1] for path in paths}
    if not (every := [piece for path in paths for piece in _pieces_of(path, folders[path])]):
        raise ValueError(f"{name} has no Parquet file with rows.")
    return every


def _naturally(path: Path) -> list[str]:
    """Order names so that part.2 comes before part.10, as their writer meant."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def _pieces_of(path: Path, folders: tuple[str, ...]) -> list[Piece]:
    with _reading(str(path)):
        n_rows, n_columns = _shape(_scan(path))
    check_shape(str(path), 1, n_columns)
    pairs = (each.partition("=") for each in folders)
    constants = {unquote(key): unquote(value) for key, mark, value in pairs if mark}
    # A column may hold whole series, which only the file's size reveals.
    n_values = max(n_rows * n_columns, path.stat().st_size // 4)
    step = max(math.ceil(n_rows / math.ceil(n_values / PIECE_VALUES)), 1)
    return [
        Piece(str(path), path.resolve(), start, min(step, n_rows - start), constants)
        for start in range(0, n_rows, step)
    ]
