"""Recognising training rows that are passed off as unseen, without storing them."""

from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from fewpoints.compiled.jit import Array


class TrainingPrint(NamedTuple):
    """Three numbers about the training rows' fingerprints."""

    n_rows: int
    # Their sum, which no shuffle changes.
    digest: int
    # How many rows that were not kept equal one that was.
    n_copies: int

    @classmethod
    def of(cls, rows: Array, kept: Array) -> "TrainingPrint":
        """Summarise the fingerprints of all rows, given those of the kept ones."""
        return cls(len(rows), int(rows.sum()), _count_among(rows, kept) - len(kept))

    def refuse_overlap(self, rows: Array, kept: Array) -> None:
        """Raise if the rows are the training rows, or clearly include some of them.

        In discrete data, fresh rows do repeat kept ones: about as often as the other
        training rows did. Only a rate that chance cannot explain is refused.
        """
        advice = (
            "A bound from rows that the model has seen would be false. Pass rows that were set "
            "aside before fitting, or call certificate() with none."
        )
        if (len(rows), int(rows.sum())) == (self.n_rows, self.digest):
            raise ValueError(f"These are the training rows, not unseen ones. {advice}")
        hits, others = _count_among(rows, kept), self.n_rows - len(kept)
        if hits and _chance_of_excess(hits, len(rows), max(self.n_copies, 0), others) < 1e-6:
            raise ValueError(f"These rows include training rows ({hits:,} or more). {advice}")


def _count_among(rows: Array, kept: Array) -> int:
    ordered, distinct = np.sort(rows), np.unique(kept)
    return int((ordered.searchsorted(distinct, "right") - ordered.searchsorted(distinct)).sum())


def _chance_of_excess(hits: int, n_rows: int, copies: int, n_others: int) -> float:
    """Return Fisher's exact one-sided p-value for the two rates being equal."""
    return float(hypergeom.sf(hits - 1, n_rows + n_others, hits + copies, n_rows))
