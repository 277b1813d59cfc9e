"""The bounds on an error rate that certificates rest on."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from fewpoints.bounds.arguments import check_count, log_risk_of
from fewpoints.spaces.parameters import not_negative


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
    check_count("n", n, lowest=1)
    check_count("errors", errors, highest=n)
    return _binomial_inverse(errors, n, log_risk_of(confidence, n_settings))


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
    check_count("n", n, lowest=1)
    check_count("kept", kept, highest=n)
    check_count("errors", errors, highest=n)
    bits = not_negative("bits", bits)
    choices = log_choose(n, kept) + math.log(kept + 1) + math.log(kept + 2) + bits * math.log(2)
    return _binomial_inverse(errors, n - kept, log_risk_of(confidence, n_settings) - choices)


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
    check_count("n", n, lowest=1)
    check_count("counted", counted, highest=n)
    log_risk, k = log_risk_of(confidence, n_settings), counted
    constant = math.log(n) + log_choose(n, k)

    def is_below_root(x: float) -> bool:
        left = log_risk + math.log(special.betainc(k + 1, n - k, x))
        return left < constant + (k + 1) * math.log(x) + (n - k) * math.log1p(-x)

    return _bisect(is_below_root, k / n)


def _binomial_inverse(errors: int, n: int, log_risk: float) -> float:
    """Return the largest p with P[Binomial(n, p) <= errors] >= exp(log_risk)."""
    if errors >= n:
        return 1.0
    # The risk underflows for a few hundred kept rows, so the tail is summed in logarithms.
    # The search starts well below the root. From there up, lower counts add under exp(-50).
    spread = 10 * math.isqrt(errors) + 20
    counts = np.arange(max(errors - 3 * spread, 0), errors + 1)
    log_ways = -math.log(n + 1) - special.betaln(n - counts + 1, counts + 1)

    def is_plausible(p: float) -> bool:
        terms = log_ways + counts * math.log(p) + (n - counts) * math.log1p(-p)
        largest = terms.max()
        return bool(largest + math.log(np.exp(terms - largest).sum()) >= log_risk)

    return _bisect(is_plausible, max(errors - spread, 0) / n)


def _bisect(is_below: Callable[[float], bool], low: float) -> float:
    """Return a point just above the one in [low, 1] where the test turns false."""
    high = 1.0
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if is_below(middle) else (low, middle)
    return high


def log_choose(n: int, k: int) -> float:
    """Return the natural logarithm of the number of ways to choose k of n."""
    return float(-math.log(n + 1) - special.betaln(n - k + 1, k + 1))
