"""Recognising training rows that are passed off as unseen, without storing them.

Exact fingerprints recognise the whole set. Coarse ones, which survive a round trip
through float32 or text, show whether the kept rows turn up too often.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from fewpoints.compiled.jit import Array

_ADVICE = (
    "A bound from rows that the model has seen would be false. Pass rows that were set "
    "aside before fitting, or call certificate() with none."
)


class TrainingPrint(NamedTuple):
    """What a model remembers of its training rows' fingerprints."""

    n_rows: int
    # The sum of the exact ones, which no shuffle changes.
    digest: int
    # Which kept rows occurred just once.
    is_single: Array
    # Generously, how often such a row would recur among n_rows fresh rows.
    recurrence: float

    @classmethod
    def of(cls, exact: Array, coarse: Array, kept_coarse: Array) -> "TrainingPrint":
        """Summarise the fingerprints of all rows, given those of the kept ones."""
        values, counts = np.unique(coarse, return_counts=True)
        own = counts[values.searchsorted(kept_coarse)]
        # Good and Turing's estimate is 2 pairs / singles. Kept rows are no random draw,
        # so take the larger of it over all rows and over those, and double that.
        rates = [
            2 * (int(np.sum(each == 2)) + allowance) / max(int(np.sum(each == 1)), 1)
            for each, allowance in ((counts, 3), (own, 0))
        ]
        return cls(len(exact), int(exact.sum()), own == 1, 2 * max(rates))

    def refuse_overlap(self, exact: Array, coarse: Array, kept_coarse: Array) -> None:
        """Raise if the rows are the training rows, or clearly include some of them.

        In discrete data fresh rows do equal kept ones, so only a number that chance
        cannot explain is refused.
        """
        if (len(exact), int(exact.sum())) == (self.n_rows, self.digest):
            raise ValueError(f"These are the training rows, not unseen ones. {_ADVICE}")
        found = np.isin(kept_coarse[self.is_single], coarse)
        hits, chance = int(found.sum()), -math.expm1(-self.recurrence * len(exact) / self.n_rows)
        if hits and special.bdtrc(hits - 1, len(found), chance) < 1e-6:
            raise ValueError(f"These rows include training rows ({hits:,} or more). {_ADVICE}")
