"""A labelled sample in shards: all that a solver is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Examples
from fewpoints.spaces.base import Index

State = TypeVar("State")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Rows:
    """Examples with their class codes, tags, weights, and row numbers in the user's X."""

    examples: Examples
    labels: Array
    tags: Array
    weights: Array
    numbers: Array

    @classmethod
    def of(
        cls, examples: Examples, labels: Array | None = None, tags: Array | None = None
    ) -> "Rows":
        """Wrap examples, by default as one class in their given order."""
        numbers = np.arange(len(examples))
        labels = np.zeros_like(numbers) if labels is None else labels
        return cls(
            examples, labels, numbers if tags is None else tags, np.ones(len(numbers)), numbers
        )

    def __len__(self) -> int:
        return len(self.tags)

    def take(self, index: Index) -> "Rows":
        """Return some of the rows."""
        columns = self.labels, self.tags, self.weights, self.numbers
        return Rows(self.examples.take(index), *(column[index] for column in columns))

    def holding(self, examples: Examples) -> "Rows":
        """Return the same rows, with their examples in another form."""
        return Rows(examples, self.labels, self.tags, self.weights, self.numbers)

    @cached_property
    def tag_order(self) -> Array:
        """The positions of the rows, from the lowest tag to the highest."""
        return np.argsort(self.tags)

    def positions(self, tags: Array) -> Array:
        """Return where those of the tags lie that are among these rows."""
        if not len(self):
            return self.tag_order
        ranks = self.tags.searchsorted(tags, sorter=self.tag_order)
        positions = self.tag_order.take(ranks, mode="clip")
        return positions[self.tags[positions] == tags]  # type: ignore[no-any-return]


class Shards(Generic[State]):
    """One object for each shard, reached only by running a function on all of them."""

    def __init__(self, states: list[State]) -> None:
        self._states = states

    def scan(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Return ``function(state, *arguments)`` for each shard."""
        return [function(state, *arguments) for state in self._states]

    def gather(self, function: Callable[..., tuple[Array, ...]], *arguments: Any) -> list[Array]:
        """Scan, and join each of the arrays returned across the shards."""
        return [np.concatenate(each) for each in zip(*self.scan(function, *arguments), strict=True)]

    def derive(self, function: Callable[..., Result], *arguments: Any) -> "Shards[Result]":
        """Scan, and leave each result with its shard."""
        return Shards(self.scan(function, *arguments))


class Sample:
    """Rows in shards, with the distance or kernel and the threads that scans use."""

    def __init__(self, space: Any, rows: Rows, workers: Workers, n_shards: int = 1) -> None:
        self.space, self.workers = space, workers
        self.tag_limit = int(rows.tags.max()) + 1
        self._rows, self._n_shards = rows, min(n_shards, len(rows))
        edges = np.linspace(0, len(rows), self._n_shards + 1).astype(int)
        parts = [rows.take(slice(*edge)) for edge in pairwise(edges)] if n_shards > 1 else [rows]
        self.shards = Shards(parts)

    def fetch(self, tags: Array) -> Rows:
        """Return a few rows in tag order, so that ties among them go to the lowest tag."""
        return self._rows.take(self._rows.positions(np.sort(tags)))

    def in_tag_order(self) -> "Sample":
        """Return a copy in which a range of tags is a slice of each shard."""
        ordered = self._rows.take(self._rows.tag_order)
        return Sample(self.space, ordered, self.workers, self._n_shards)


def draw_tags(count: int, random: np.random.RandomState) -> Array:
    """Return a random order. Data is often shuffled with the same seed, which must not undo it."""
    return np.random.default_rng(random.randint(2**31 - 1, size=4)).permutation(count)


def best_of_each(groups: Array, *keys: Array) -> Array:
    """Return the position of each group's least entry, comparing by the keys in turn."""
    order = np.lexsort((*keys[::-1], groups))
    return order[run_starts(groups[order])]  # type: ignore[no-any-return]


def run_starts(*columns: Array) -> Array:
    """Flag the entries at which any of the columns changes."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts
