"""What ``fit`` trains and tests on: a file that is read whole, or Parquet files on Dask."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
import polars as pl

from fewpoints.cli.cluster import on_dask, tasks_for
from fewpoints.cli.models import Recipe, typed
from fewpoints.cli.querying import Queries
from fewpoints.compiled.jit import Array
from fewpoints.estimators.table import classifier_of
from fewpoints.files import formats
from fewpoints.files.contents import Grid
from fewpoints.files.dataset import Dataset
from fewpoints.files.formats.parquet import Piece, as_grid
from fewpoints.files.label_column import MOST_CLASSES, present
from fewpoints.files.layout import find_label
from fewpoints.files.source import Source
from fewpoints.files.table import Table
from fewpoints.lazy.partitions import Partitions
from fewpoints.lazy.queries import shipped

_SURVEYED_VALUES = 2_000_000


class TrainingSet(Protocol):
    """Labelled rows, of which a random share is held out."""

    # All rows, or a sample of them with every class.
    overview: Dataset
    classes: list[str]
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
        self.classes = sorted(set(data.y))
        self.n_rows = len(data)
        order = np.random.default_rng(recipe.seed).permutation(len(data))
        unseen, self._seen = map(np.sort, np.split(order, [int(held_out * len(data))]))
        self.training = data.take(self._seen) if len(unseen) else data
        self.test = data.take(unseen)
        self.model = recipe.model_for(self.training)

    def fit(self) -> None:
        with self.training.naming_rows():
            self.model.fit(self.training.named(), typed(self.training.y, self.classes))

    def each(self, function: Callable[[Any, Dataset, Dataset], Any]) -> list[Any]:
        return [function(self.model, self.training, self.test)]

    def finish(self) -> None:
        core = classifier_of(self.model)
        for name in {"support_", "suspects_"} & set(vars(core)):
            setattr(core, name, self._seen[getattr(core, name)])


def _surveyed(source: Source, piece: Piece, values_per_row: float) -> pl.DataFrame:
    """Return evenly spaced rows, and the first of each class."""
    frame = piece.frame()
    grid = as_grid(source._replace(name=piece.name), frame, piece.start + np.arange(len(frame)) + 1)
    named = find_label(grid)
    column = grid.cells.width - 1 if named is None else named
    table = Table(grid, has_header=False)
    labels = present(
        table.text(column), table.title(column), lambda row: grid.place(grid.numbers[row])
    )
    firsts = labels.arg_unique().head(MOST_CLASSES + 1).to_numpy()
    step = math.ceil(1 / min(values_per_row / frame.width, 1))
    return frame[np.union1d(firsts, np.arange(0, len(frame), step))]


def _sample_of(source: Source, pieces: list[Piece], jobs: int | None) -> Grid:
    """Return some rows of each piece, among which is every class."""
    if source.label is None and pieces[0].constants:
        raise ValueError(
            f"The folders in {source.name} name the column {min(pieces[0].constants)!r}, so it "
            "is unclear which column comes last. Name the labels with --label."
        )
    values_per_row = _SURVEYED_VALUES / sum(each.n_rows for each in pieces)
    frames = list(on_dask(lambda piece: _surveyed(source, piece, values_per_row), pieces, jobs))
    for piece, frame in zip(pieces, frames, strict=True):
        if odd := set(frame.columns) ^ set(frames[0].columns):
            raise ValueError(
                f"Only one of {pieces[0].name} and {piece.name} has a column {min(odd)!r}."
            )
    frame = pl.concat(frames, how="diagonal_relaxed")
    source = source._replace(name=f"a sample of {source.name}")
    return as_grid(source, frame, np.arange(len(frame)) + 1)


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
        self._pieces = list(enumerate(pieces))
        self._jobs = jobs
        self.n_rows = sum(each.n_rows for each in pieces)
        self.overview = recipe.read(_sample_of(source, pieces, jobs))
        self.classes = sorted(set(self.overview.y))
        self.model = recipe.model_for(self.overview)
        queries = Queries.of(source, self.model, self.overview.layout, self.classes, labelled=True)
        # Tasks are sent to workers, so their functions refer to locals and never to self.
        seed = recipe.seed

        def read(numbered: tuple[int, Piece]) -> tuple[Dataset, Array]:
            place, piece = numbered
            is_seen = np.random.default_rng([seed, place]).random(piece.n_rows) >= float(held_out)
            return queries.interpret(piece.read(source)), is_seen

        self._read = read

    def fit(self) -> None:
        read, classes = self._read, self.classes

        def columns(numbered: tuple[int, Piece]) -> tuple[Any, Any, Any]:
            data, is_seen = read(numbered)
            return data.named(), typed(data.y, classes), is_seen  # Weight zero leaves a row out.

        tasks = tasks_for(columns, self._pieces, n_results=3)
        sizes = [piece.n_rows for _, piece in self._pieces]
        self.model.fit(*(Partitions(list(parts), sizes) for parts in zip(*tasks, strict=True)))

    def each(self, function: Callable[[Any, Dataset, Dataset], Any]) -> list[Any]:
        read, model = self._read, shipped(self.model)

        def of_piece(numbered: tuple[int, Piece]) -> Any:
            data, is_seen = read(numbered)
            training, test = np.flatnonzero(is_seen), np.flatnonzero(~is_seen)
            return function(model, data.take(training), data.take(test))

        return list(on_dask(of_piece, self._pieces, self._jobs))

    def finish(self) -> None:
        pass
