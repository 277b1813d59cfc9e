"""Recognising training rows that are passed off as unseen, without storing them."""

from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from fewpoints.compiled.jit import Array

_ADVICE = (
    "A bound from rows that the model has seen would be false. Pass rows that were set "
    "aside before fitting, or call certificate() with none."
)


class TrainingPrint(NamedTuple):
    """Three numbers about the training rows' fingerprints."""

    n_rows: int
    # Their sum, which no shuffle changes.
    digest: int
    # A generous estimate of how many of n_rows fresh rows would equal a kept row.
    n_repeats: int

    @classmethod
    def of(cls, rows: Array, kept: Array) -> "TrainingPrint":
        """Summarise the fingerprints of all rows, given those of the kept ones."""
        values, counts = np.unique(rows, return_counts=True)
        # By Good and Turing, the rows seen once recur, together, about as often as the
        # rows in pairs occur. Each other kept row is allowed twice its own count.
        own = counts[values.searchsorted(np.unique(kept))]
        repeats = 2 * np.count_nonzero(counts == 2) + 2 * own[own > 1].sum()
        return cls(len(rows), int(rows.sum()), int(min(repeats, len(rows))))

    def refuse_overlap(self, rows: Array, kept: Array) -> None:
        """Raise if the rows are the training rows, or clearly include some of them.

        In discrete data fresh rows do equal kept ones, so only a rate that chance
        cannot explain is refused, by Fisher's exact test.
        """
        if (len(rows), int(rows.sum())) == (self.n_rows, self.digest):
            raise ValueError(f"These are the training rows, not unseen ones. {_ADVICE}")
        hits = int(np.isin(rows, kept).sum())
        chance = hypergeom.sf(hits - 1, len(rows) + self.n_rows, hits + self.n_repeats, len(rows))
        if chance < 1e-6:
            raise ValueError(f"These rows include training rows ({hits:,} or more). {_ADVICE}")
