"""What is proven about a model's error rate."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from fewpoints import bounds
from fewpoints.bounds.error_rates import log_choose
from fewpoints.compiled.jit import Array
from fewpoints.spaces.parameters import is_whole

BoundName = Literal["holdout", "compression", "stable_compression"]

_ASSUMES = (
    "This assumes that these rows and the new ones are independent draws from one source, and "
    "that nothing else, such as a scaler, was fitted on these rows."
)


def at_most(bound: float) -> str:
    """Return a bound as a percentage, rounded up so that it stays true."""
    return f"{math.ceil(bound * 1e4) / 100:g}%"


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

    def _wording(self, which: str, scope: str, subject: str) -> str:
        n, errors = self.n_samples, self.n_errors
        if self.method == "holdout":
            basis = f"Of {n:,} unseen rows{which}, the model gets {errors:,} wrong."
        else:
            basis = (
                f"The model depends on {self.n_counted:,} of its {n:,} training rows{which}, "
                f"and gets {errors:,} wrong."
            )
        claim = f"its error rate on new {subject} is at most {at_most(self.error_bound)}"
        if self.error_bound == 1:
            claim += " (a bound of 1, which says nothing: more rows are needed)"
        return f"{basis} With {self.confidence * 100:.12g}% confidence{scope}, {claim}. {_ASSUMES}"

    def __str__(self) -> str:
        return self._wording("", "", "data")


@dataclass(frozen=True)
class ClassCertificate(Certificate):
    """A :class:`Certificate` for the rows of the class ``label``, whose counts it holds.

    The confidence is that the bounds of all classes hold together.
    """

    label: Any

    def __str__(self) -> str:
        scope = " for all classes at once"
        return self._wording(f" of class {self.label!r}", scope, "rows of that class")


class Evidence(NamedTuple):
    """The counts from which a certificate follows at any confidence."""

    method: BoundName
    n_samples: int
    n_counted: int
    n_errors: int
    # What the fit itself must pay for having read a setting from the rows.
    n_choices: int = 1
    # What the model holds beyond its kept rows.
    bits: float = 0.0
    # Each class's rows, those that its bound counts, and its errors.
    by_class: Sequence[Sequence[int]] = ()
    # The label and the size of each class that was left out of the fit.
    ignored: Sequence[Sequence[Any]] = ()

    @classmethod
    def of(
        cls,
        method: BoundName,
        sizes: Array,
        counted: Array,
        errors: Array,
        kept: Array | None = None,
    ) -> "Evidence":
        """Take each class's counts. Its classical bound is on its kept rows, if those are fewer."""
        own = counted if kept is None or method != "compression" else kept
        n, n_counted, n_errors = (int(each.sum()) for each in (sizes, counted, errors))
        return cls(
            method, n, n_counted, n_errors, by_class=np.transpose([sizes, own, errors]).tolist()
        )

    def with_ignored(self, sizes: Counter[Any]) -> "Evidence":
        """Add training rows of classes that the model never predicts, and so gets wrong."""
        count, ignored = sizes.total(), list(map(list, sizes.items()))
        counted = self.n_counted + (count if self.method == "stable_compression" else 0)
        total, errors = self.n_samples + count, self.n_errors + count
        return self._replace(n_samples=total, n_counted=counted, n_errors=errors, ignored=ignored)

    def certify(self, confidence: float, n_settings: int) -> Certificate:
        """Apply the bound."""
        n, counted, errors = self.n_samples, self.n_counted, self.n_errors
        if is_whole(n_settings) and n_settings > 0:
            n_settings = int(n_settings) * self.n_choices
        risk: dict[str, Any] = {"confidence": confidence, "n_settings": n_settings}
        if self.method == "holdout":
            # No rows say as little as one wrong row.
            bound = bounds.holdout(n or 1, errors if n else 1, **risk)
        elif self.method == "stable_compression":
            bound = bounds.stable_compression(n, counted, **risk)
        else:
            bound = bounds.compression(n, counted, errors, self.bits, **risk)
        return Certificate(bound, float(confidence), self.method, n, counted, errors)

    def certify_classes(
        self, classes: list[Any], confidence: float, n_settings: int
    ) -> dict[Any, ClassCertificate]:
        """Apply the bound to each class, whose rows are independent given all the others."""
        n_all, n_kept = (sum(each[column] for each in self.by_class) for column in (0, 1))
        certificates = {}
        for label, (n, counted, errors) in zip(classes, self.by_class, strict=True):
            # This class's rows help to choose the other kept rows, so the classical bound pays
            # for that choice too. A stable learner would choose alike without the uncounted rows.
            others = n_kept - counted
            choice = log_choose(n_all - n, others) + math.log((others + 1) * (others + 2))
            bits, n_choices = self.bits + choice / math.log(2), self.n_choices * len(classes)
            own = Evidence(self.method, n, counted, errors, n_choices, bits)
            certificates[label] = ClassCertificate(
                **asdict(own.certify(confidence, n_settings)), label=label
            )
        for label, n in self.ignored:
            certificates.setdefault(
                label, ClassCertificate(1.0, confidence, self.method, n, 0, n, label)
            )
        return certificates
