"""What ``fit`` trains and tests on: a file that is read whole, or Parquet files on Dask."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, Protocol

import numpy as np
import polars as pl

from fewpoints.cli.cluster import on_dask
from fewpoints.cli.models import Recipe, typed
from fewpoints.cli.querying import Queries
from fewpoints.compiled.jit import Array
from fewpoints.estimators.table import classifier_of
from fewpoints.files import formats
from fewpoints.files.dataset import Dataset
from fewpoints.files.formats.parquet import Piece, as_grid
from fewpoints.files.label_column import MOST_CLASSES, present
from fewpoints.files.layout import find_column
from fewpoints.files.source import Source
from fewpoints.files.table import Table
from fewpoints.lazy.partitions import Partitions, require_dask
from fewpoints.lazy.queries import shipped

_SURVEYED_VALUES = 2_000_000


class TrainingSet(Protocol):
    """Labelled rows, of which a random share is held out."""

    # All rows, or a sample of them with every class.
    overview: Dataset
    n_rows: int
    model: Any

    def fit(self) -> None: ...

    def each(self, function: Callable[[Any, Dataset, Dataset], Any]) -> list[Any]:
        """Return a function of the model, and of each part's training and held-out rows."""

    def finish(self) -> None:
        """Make the model's indices refer to all rows."""


class Whole:
    """A file in memory."""

    def __init__(self, source: Source, recipe: Recipe, held_out: Fraction) -> None:
        self.overview = data = recipe.read(formats.read(source))
        self.n_rows, order = len(data), np.random.default_rng(recipe.seed).permutation(len(data))
        unseen, self._seen = map(np.sort, np.split(order, [int(held_out * len(data))]))
        self.training, self.test = data.take(self._seen) if len(unseen) else data, data.take(unseen)
        self.model = recipe.model_for(self.training)

    def fit(self) -> None:
        with self.training.naming_rows():
            self.model.fit(self.training.X, typed(self.training.y, set(self.overview.y)))

    def each(self, function: Callable[[Any, Dataset, Dataset], Any]) -> list[Any]:
        return [function(self.model, self.training, self.test)]

    def finish(self) -> None:
        core = classifier_of(self.model)
        for name in {"support_", "suspects_"} & set(vars(core)):
            setattr(core, name, self._seen[getattr(core, name)])


def _surveyed(source: Source, piece: Piece, share: float) -> pl.DataFrame:
    """Return evenly spaced rows, and the first of each class."""
    frame = piece.frame()
    grid = as_grid(source._replace(name=piece.name), frame, piece.start + np.arange(len(frame)) + 1)
    column = grid.cells.width - 1 if source.label is None else find_column(grid, source.label)[0]
    table = Table(grid, has_header=False)
    labels = present(
        table.text(column), table.title(column), lambda row: grid.place(grid.numbers[row])
    )
    firsts = labels.arg_unique().head(MOST_CLASSES + 1).to_numpy()
    return frame[
        np.union1d(firsts, np.arange(0, len(frame), math.ceil(1 / min(share / frame.width, 1))))
    ]


class InPieces:
    """Parquet files, which are read again for each pass."""

    def __init__(
        self,
        source: Source,
        recipe: Recipe,
        held_out: Fraction,
        pieces: list[Piece],
        jobs: int | None,
    ) -> None:
        self._pieces, self._jobs = list(enumerate(pieces)), jobs
        self.n_rows = sum(each.n_rows for each in pieces)
        if source.label is None and pieces[0].constants:
            raise ValueError(
                f"The folders in {source.name} name the column {min(pieces[0].constants)!r}, so it "
                "is unclear which column comes last. Name the labels with --label."
            )
        share = _SURVEYED_VALUES / self.n_rows
        frames = list(on_dask(lambda piece: _surveyed(source, piece, share), pieces, jobs))
        for piece, frame in zip(pieces, frames, strict=True):
            if odd := set(frame.columns) ^ set(frames[0].columns):
                raise ValueError(
                    f"Only one of {pieces[0].name} and {piece.name} has a column {min(odd)!r}."
                )
        frame = pl.concat(frames, how="diagonal_relaxed")
        grid = as_grid(
            source._replace(name=f"a sample of {source.name}"), frame, np.arange(len(frame)) + 1
        )
        self.overview = recipe.read(grid)
        self.model, classes = recipe.model_for(self.overview), sorted(set(self.overview.y))
        queries = Queries.of(source, self.model, self.overview.layout, classes, True)
        seed = recipe.seed

        def read(numbered: tuple[int, Piece]) -> tuple[Dataset, Array]:
            place, piece = numbered
            is_seen = np.random.default_rng([seed, place]).random(piece.n_rows) >= float(held_out)
            return queries.interpret(piece.read(source)), is_seen

        self._read, self._classes = read, set(classes)

    def fit(self) -> None:
        read, classes = self._read, self._classes

        def columns(numbered: tuple[int, Piece]) -> tuple[Any, Any, Any]:
            data, is_seen = read(numbered)
            return data.X, typed(data.y, classes), is_seen  # A row of weight zero is absent.

        delayed = require_dask().delayed
        tasks = [
            delayed(partial(columns, each), name="fewpoints-piece", pure=False, nout=3)()
            for each in self._pieces
        ]
        sizes = [piece.n_rows for _, piece in self._pieces]
        self.model.fit(*(Partitions(list(parts), sizes) for parts in zip(*tasks, strict=True)))

    def each(self, function: Callable[[Any, Dataset, Dataset], Any]) -> list[Any]:
        read, model = self._read, shipped(self.model)

        def of_piece(numbered: tuple[int, Piece]) -> Any:
            data, is_seen = read(numbered)
            return function(
                model, *(data.take(np.flatnonzero(each)) for each in (is_seen, ~is_seen))
            )

        return list(on_dask(of_piece, self._pieces, self._jobs))

    def finish(self) -> None:
        pass
