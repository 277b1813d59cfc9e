"""What is proven about a model's error rate."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fewpoints import bounds
from fewpoints.spaces.parameters import is_whole

BoundName = Literal["holdout", "compression", "stable_compression"]


@dataclass(frozen=True)
class Certificate:
    """A proven upper bound on one model's error rate. Its ``str`` says so in plain words.

    Attributes
    ----------
    error_bound : float
        The bound, at most 1, which is no information.
    confidence : float
        The probability, over the draw of the rows, that the bound holds.
    method : {"holdout", "compression", "stable_compression"}
        The function of :mod:`fewpoints.bounds` that gave it.
    n_samples : int
        The rows that it rests on: the training rows, or the unseen ones.
    n_counted : int
        The training rows that the model is charged for; 0 with unseen rows.
    n_errors : int
        How many of the ``n_samples`` rows the model gets wrong.
    """

    error_bound: float
    confidence: float
    method: BoundName
    n_samples: int
    n_counted: int
    n_errors: int

    def __str__(self) -> str:
        if self.method == "holdout":
            basis = f"Of {self.n_samples:,} unseen rows, the model gets {self.n_errors:,} wrong."
        else:
            basis = (
                f"The model depends on {self.n_counted:,} of its {self.n_samples:,} training "
                f"rows, and gets {self.n_errors:,} wrong."
            )
        # Rounding up keeps the statement true.
        claim = (
            f"its error rate on new data is at most {math.ceil(self.error_bound * 1e4) / 100:g}%"
        )
        if self.error_bound == 1:
            claim += " (a bound of 1, which says nothing: more rows are needed)"
        return (
            f"{basis} With {self.confidence * 100:.12g}% confidence, {claim}. This assumes "
            "that these rows and the new ones are independent draws from one source, and that "
            "nothing else, such as a scaler, was fitted on these rows."
        )


class Evidence(NamedTuple):
    """The counts from which a certificate follows at any confidence."""

    method: BoundName
    n_samples: int
    n_counted: int
    n_errors: int
    # What the fit itself must pay for having read a setting from the rows.
    n_choices: int = 1

    def with_ignored(self, count: int) -> "Evidence":
        """Add training rows of classes that the model never predicts, and so gets wrong."""
        counted = self.n_counted + (count if self.method == "stable_compression" else 0)
        total, errors = self.n_samples + count, self.n_errors + count
        return self._replace(n_samples=total, n_counted=counted, n_errors=errors)

    def certify(self, confidence: float, n_settings: int, n_kept: int = 0) -> Certificate:
        """Apply the bound."""
        n, counted, errors = self.n_samples, self.n_counted, self.n_errors
        if is_whole(n_settings) and n_settings > 0:
            n_settings = int(n_settings) * self.n_choices
        if self.method == "holdout":
            bound = bounds.holdout(n, errors, confidence=confidence, n_settings=n_settings)
        elif self.method == "stable_compression":
            bound = bounds.stable_compression(
                n, counted, confidence=confidence, n_settings=n_settings
            )
        else:
            # The theorem is about the kept rows; charging for voters too must not lower it.
            bound = max(
                bounds.compression(n, size, errors, confidence=confidence, n_settings=n_settings)
                for size in (n_kept, counted)
            )
        return Certificate(bound, float(confidence), self.method, n, counted, errors)
