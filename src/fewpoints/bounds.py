"""Bounds on a classifier's error rate and on its size, as pure functions.

Each error bound holds with probability at least ``confidence``, over a sample of independent rows
from one distribution, for the error rate on that same distribution.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from scipy import special

from fewpoints.spaces.parameters import is_number, positive, share

__all__ = [
    "CoresetSize",
    "compression",
    "coreset_size",
    "distortion_dimension",
    "holdout",
    "margin_dimension",
    "span_size",
    "stable_compression",
]


def holdout(n: int, errors: int, *, confidence: float = 0.95, n_settings: int = 1) -> float:
    """Return the exact binomial (Clopper-Pearson) bound from rows that a model never saw.

    Parameters
    ----------
    n : int
        The number of unseen rows.
    errors : int
        How many of them the model gets wrong.
    confidence : float, default=0.95
        The probability that the bound holds, strictly between 0 and 1.
    n_settings : int, default=1
        The number of models, fixed beforehand, among which this one was chosen.

    Examples
    --------
    >>> round(holdout(1000, 20), 4)
    0.0289
    """
    _check_count("n", n, lowest=1)
    _check_count("errors", errors, highest=n)
    return _binomial_inverse(errors, n, _log_risk(confidence, n_settings))


def compression(
    n: int,
    kept: int,
    errors: int,
    bits: float = 0,
    *,
    confidence: float = 0.95,
    n_settings: int = 1,
) -> float:
    """Return the classical sample compression bound, for any way of choosing rows.

    The model must be a fixed function of the kept rows and a message of ``bits`` bits.
    The bound is the binomial one on the other rows, with the risk of failure shared
    among all such subsets and messages, and 1 / ((kept + 1)(kept + 2)) for this size.

    Parameters
    ----------
    n : int
        The number of training rows.
    kept : int
        How many of them the model is built from.
    errors : int
        How many of the others it gets wrong.
    bits : float, default=0
        The length of any further, prefix-free, information in the model.
    confidence, n_settings
        As in :func:`holdout`.

    Examples
    --------
    >>> round(compression(10000, 100, 0), 4)
    0.0559
    """
    _check_count("n", n, lowest=1)
    _check_count("kept", kept, highest=n)
    _check_count("errors", errors, highest=n)
    if not (isinstance(bits, Real) and 0 <= float(bits) < math.inf):
        raise ValueError(f"bits must be a finite number, 0 or more, not {bits!r}.")
    choices = _log_choose(n, kept) + math.log(kept + 1) + math.log(kept + 2) + bits * math.log(2)
    return _binomial_inverse(errors, n - kept, _log_risk(confidence, n_settings) - choices)


def stable_compression(
    n: int, counted: int, *, confidence: float = 0.95, n_settings: int = 1
) -> float:
    """Return Campi and Garatti's bound, for a learner that ignores uncounted rows.

    Deleting any rows that are not counted must leave the model and the counted rows as
    they are. The bound is the root, with k = ``counted`` and d = 1 - ``confidence``, of
    d I(x; k + 1, n - k) = n x C(n, k) x^k (1 - x)^(n - k).

    Parameters
    ----------
    n : int
        The number of training rows.
    counted : int
        How many of them the model depends on or gets wrong. Counting too many is safe.
    confidence, n_settings
        As in :func:`holdout`.

    Examples
    --------
    >>> round(stable_compression(10000, 100), 4)
    0.0134
    """
    _check_count("n", n, lowest=1)
    _check_count("counted", counted, highest=n)
    log_risk, k = _log_risk(confidence, n_settings), counted
    constant = math.log(n) + _log_choose(n, k)

    def is_below_root(x: float) -> bool:
        left = log_risk + math.log(special.betainc(k + 1, n - k, x))
        return left < constant + (k + 1) * math.log(x) + (n - k) * math.log1p(-x)

    return _bisect(is_below_root, k / n)


class CoresetSize(NamedTuple):
    """How many points some sets need, and how many Gilbert's algorithm takes at most."""

    lower: int
    upper: int


def coreset_size(diameter: float, margin: float, epsilon: float = 0.5) -> CoresetSize:
    """Return bounds on the points needed to keep ``1 - epsilon`` of a margin.

    With E = (diameter / margin)^2, Gilbert's algorithm stops within 2 ceil(2 E / epsilon)
    steps, and each adds one point to its first. No algorithm can promise fewer than
    ceil(E / (2 epsilon)) points: see :func:`fewpoints.datasets.coreset_lower_bound`.
    Neither bound depends on the number of points or of dimensions.

    Parameters
    ----------
    diameter : float
        The polytope's. For two, give the sum of theirs, and double ``upper``.
    margin : float
        The distance from the polytope to the origin, or to the other polytope.
    epsilon : float, default=0.5

    Examples
    --------
    >>> coreset_size(1.0, 0.25)
    CoresetSize(lower=16, upper=129)
    """
    if not (is_number(diameter) and diameter >= 0):
        raise ValueError(f"diameter must be a finite number, 0 or more, not {diameter!r}.")
    ratio = Fraction(float(diameter)) / Fraction(positive("margin", margin))
    steps = ratio**2 / Fraction(share("epsilon", epsilon))
    # Measured lengths are off in their last digits, which must not raise the lower bound.
    return CoresetSize(max(math.ceil(steps / 2 - steps / 10**9), 1), 2 * math.ceil(2 * steps) + 1)


def span_size(margin: float, error: float = 0.1, *, confidence: float = 0.95) -> int:
    """Return how many random examples span a plane with half the margin, on most of the data.

    If a distribution in the unit ball has that margin through the origin, then with that
    confidence the span holds a plane with half of it on all but the share ``error``. This is
    Balcan, Blum and Vempala's (8 / error) (1 / margin^2 + ln(1 / (1 - confidence))).

    Examples
    --------
    >>> span_size(0.5, 0.1)
    560
    """
    terms = _unit_margin(margin) ** -2 - _log_risk(confidence, 1)
    return math.ceil(8 / share("error", error) * terms)


def distortion_dimension(n: int, distortion: float, *, confidence: float = 0.95) -> int:
    """Return the dimension at which a random projection keeps all distances among n points.

    With that confidence, no squared distance changes by more than the share ``distortion``.

    Examples
    --------
    >>> distortion_dimension(1000, 0.25)
    1435
    """
    _check_count("n", n, lowest=1)
    chances = math.log(max(int(n) * (int(n) - 1), 2)) - _log_risk(confidence, 1)
    return _random_dimension(share("distortion", distortion), chances)


def margin_dimension(margin: float, error: float = 0.1, *, confidence: float = 0.95) -> int:
    """Return the dimension at which a random projection keeps half a margin, on most of the data.

    The premise and the promise are those of :func:`span_size`. A point x keeps half the margin
    of a normal w if |w + x|^2 does not shrink, and |w - x|^2, |w|^2 and |x|^2 do not grow, by
    the share margin / (2 + margin). Markov's inequality bounds the share of other points.

    Examples
    --------
    >>> margin_dimension(0.5, 0.1)
    836
    """
    chances = math.log(4 / share("error", error)) - _log_risk(confidence, 1)
    return _random_dimension(_unit_margin(margin) / (2 + margin), chances)


def _random_dimension(distortion: float, log_chances: float) -> int:
    """Solve chances x exp(-(t^2 - t^3) d / 4) = 1 for d, with t the distortion."""
    distortion = min(max(distortion, 1e-100), 2 / 3)  # Beyond that the formula weakens again.
    return math.ceil(4 * log_chances / (distortion**2 - distortion**3))


def _unit_margin(margin: float) -> float:
    if not (is_number(margin) and 1e-100 < margin <= 1):
        raise ValueError(
            f"margin must be above 0 and at most 1, the data's radius, not {margin!r}."
        )
    return float(margin)


def _binomial_inverse(errors: int, n: int, log_risk: float) -> float:
    """Return the largest p with P[Binomial(n, p) <= errors] >= exp(log_risk)."""
    if errors >= n:
        return 1.0
    # The risk underflows for a few hundred kept rows, so the tail is summed in logarithms.
    counts = np.arange(errors + 1)
    log_ways = -math.log(n + 1) - special.betaln(n - counts + 1, counts + 1)

    def is_plausible(p: float) -> bool:
        terms = log_ways + counts * math.log(p) + (n - counts) * math.log1p(-p)
        largest = terms.max()
        return bool(largest + math.log(np.exp(terms - largest).sum()) >= log_risk)

    return _bisect(is_plausible, 0.0)


def _bisect(is_below: Callable[[float], bool], low: float) -> float:
    """Return a point just above the one in [low, 1] where the test turns false."""
    high = 1.0
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if is_below(middle) else (low, middle)
    return high


def _log_choose(n: int, k: int) -> float:
    return float(-math.log(n + 1) - special.betaln(n - k + 1, k + 1))


def _log_risk(confidence: float, n_settings: int) -> float:
    share("confidence", confidence)
    _check_count("n_settings", n_settings, lowest=1)
    return math.log1p(-confidence) - math.log(n_settings)


def _check_count(name: str, value: int, lowest: int = 0, highest: float = math.inf) -> None:
    if not (isinstance(value, Integral) and lowest <= int(value) <= highest):
        reach = f"{lowest} or more" if highest == math.inf else f"from {lowest} to n={highest}"
        raise ValueError(f"{name} must be a whole number, {reach}, not {value!r}.")
