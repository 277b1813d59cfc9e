"""Recognising training rows that are passed off as unseen, without storing them.

Exact fingerprints recognise the whole set. Coarse ones, which survive a round trip
through float32 or text, show whether the kept rows, or a random few others, turn up
too often.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from fewpoints.compiled.jit import Array
from fewpoints.scans.sample import Sample
from fewpoints.spaces import Examples
from fewpoints.spaces.base import Domain

_ADVICE = (
    "A bound from rows that the model has seen would be false. Pass rows that were set "
    "aside before fitting, or call certificate() with none."
)
# Roughly how many fingerprints of sharded rows are gathered, to tell how often rows recur.
_MOST_GATHERED = 2**16
_SKETCHED = 512


class Sighting(NamedTuple):
    """What some rows' fingerprints add up to, and how often each kept row is among them."""

    n_rows: int
    digest: int
    counts: Array
    # The lowest of the distinct coarse ones, which are those of a random few rows.
    lowest: Array

    @classmethod
    def of(cls, space: Domain[Any], rows: Examples, kept: Examples) -> "Sighting":
        return _sighted(space, rows, kept, 2**63)[0]

    @classmethod
    def total(cls, parts: Iterable["Sighting"]) -> "Sighting":
        sizes, digests, counts, lowest = zip(*parts, strict=True)
        lowest_of_all = np.unique(np.concatenate(lowest))[:_SKETCHED]
        return cls(sum(sizes), sum(digests) % 2**64, np.sum(counts, axis=0), lowest_of_all)


def _sighted(
    space: Domain[Any], rows: Examples, kept: Examples, step: int
) -> tuple[Sighting, Array, Array]:
    """Return also the coarse fingerprints that are multiples of the step, with their counts."""
    values, counts = np.unique(space.identify(rows, kept, True), return_counts=True)
    own = space.identify(kept, kept, True)
    places = values.searchsorted(own).clip(max=len(values) - 1)
    digest = int(space.identify(rows, kept, False).sum())
    # An object may be known by its address, which a new one can take over unless it is kept.
    lowest = values[: 0 if space.takes == "objects" else _SKETCHED].copy()
    seen = Sighting(len(rows), digest, counts[places] * (values[places] == own), lowest)
    some = values % np.uint64(step) == 0
    return seen, values[some], counts[some]


class TrainingPrint(NamedTuple):
    """What a model remembers of its training rows' fingerprints."""

    n_rows: int
    # The sum of the exact ones, which no shuffle changes.
    digest: int
    # Which kept rows occurred just once.
    is_single: Array
    # Generously, how often such a row would recur among n_rows fresh rows.
    recurrence: float
    lowest: Array
    # Generously, the chance that a fresh row equals a training row.
    coverage: float

    @classmethod
    def of(cls, space: Domain[Any], sample: Sample, kept: Examples) -> "TrainingPrint":
        """Summarise the fingerprints of all rows."""
        step = 1 if sample.is_whole else len(sample) // _MOST_GATHERED + 1
        found = sample.shards.scan(lambda rows: _sighted(space, rows.examples, kept, step))
        sightings, values, counts = zip(*found, strict=True)
        seen, each_value = Sighting.total(sightings), counts[0]
        if len(found) > 1:
            owners = np.unique(np.concatenate(values), return_inverse=True)[1]
            each_value = np.bincount(owners, np.concatenate(counts))
        # Good and Turing's estimate is 2 pairs / singles. Kept rows are no random draw,
        # so take the larger of it over all rows and over those, and double that.
        rates = [
            2 * (int(np.sum(each == 2)) + allowance) / max(int(np.sum(each == 1)), 1)
            for each, allowance in ((each_value, 3), (seen.counts, 0))
        ]
        # By the same argument, a fresh row is new about as often as a training row is single.
        repeats = max(1 - step * int(np.sum(each_value == 1)) / seen.n_rows, 0)
        coverage = min(repeats + 3 * math.sqrt(repeats / seen.n_rows) + 10 / seen.n_rows + 0.02, 1)
        return cls(
            seen.n_rows, seen.digest, seen.counts == 1, 2 * max(rates), seen.lowest, coverage
        )

    def refuse_overlap(self, seen: Sighting) -> None:
        """Raise if the rows are the training rows, or clearly include some of them.

        In discrete data fresh rows do equal training rows, so only a number that chance
        cannot explain is refused.
        """
        if (seen.n_rows, seen.digest) == (self.n_rows, self.digest):
            raise ValueError(f"These are the training rows, not unseen ones. {_ADVICE}")
        is_cut = len(self.lowest) == _SKETCHED
        watched = seen.lowest[seen.lowest <= self.lowest[-1]] if is_cut else seen.lowest
        for found, chance in (
            (
                seen.counts[self.is_single] > 0,
                -math.expm1(-self.recurrence * seen.n_rows / self.n_rows),
            ),
            (np.isin(watched, self.lowest), self.coverage),
        ):
            if (hits := int(found.sum())) and special.bdtrc(hits - 1, len(found), chance) < 1e-6:
                raise ValueError(f"These rows include training rows ({hits:,} or more). {_ADVICE}")
