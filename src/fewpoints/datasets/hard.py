"""Hard instances, which show that the bounds cannot be much improved."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from fewpoints.spaces.parameters import is_whole, share


def coreset_lower_bound(n_points: int, epsilon: float = 0.5) -> NDArray[Any]:
    """Return points of which every ``epsilon``-approximation needs them all.

    They are the corners of a regular simplex, drawn in towards its centre. Their hull is
    at distance ``1 / sqrt(n_points)`` from the origin, and its diameter is
    ``sqrt(2 epsilon)``. At ``epsilon=0.5``, any convex combination that leaves out a point
    separates the set from the origin by less than half of the best margin.

    Parameters
    ----------
    n_points : int
    epsilon : float, default=0.5

    Returns
    -------
    ndarray of shape (n_points, n_points)

    Examples
    --------
    >>> from fewpoints import geometry
    >>> len(geometry.polytope_distance(coreset_lower_bound(20), epsilon=0.5).support)
    20
    """
    if not (is_whole(n_points) and n_points >= 2):
        raise ValueError(f"n_points must be a whole number, 2 or more, not {n_points!r}.")
    pull = math.sqrt(share("epsilon", epsilon))
    return pull * np.eye(n_points) + (1 - pull) / n_points


@dataclass(frozen=True, eq=False)
class FiniteDistribution:
    """Labelled points with probabilities, so that a model's true error can be computed."""

    points: NDArray[Any]
    labels: NDArray[Any]
    probabilities: NDArray[Any]

    def sample(self, n: int, random_state: Any = None) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return X and y for n independent draws."""
        drawn = check_random_state(random_state).choice(len(self.labels), n, p=self.probabilities)
        return self.points[drawn], self.labels[drawn]

    def error(self, model: Any, label: Any = None) -> float:
        """Return a fitted model's error rate, or its error rate within one class."""
        weights = self.probabilities * (True if label is None else self.labels == label)
        return float(np.average(model.predict(self.points) != self.labels, weights=weights))


def hard_distribution(
    density_constant: int, n: int, random_state: Any = None
) -> FiniteDistribution:
    """Return the distribution on which n rows are too few: see ``bounds.error_floor``.

    Its points are the mu corners of a regular simplex, whose density constant is mu, with
    labels 0 and 1 drawn at random. All but one have probability 1 / (4 n), so a sample of n
    misses three quarters of them, and can only guess their labels. No label is noisy.

    Parameters
    ----------
    density_constant : int
        mu, 2 or more.
    n : int
        The size of sample to defeat, at least (mu - 1) / 4.
    random_state : int or RandomState, optional
        Seeds the labels.

    Examples
    --------
    >>> from fewpoints import CondensedClassifier, bounds
    >>> hard = hard_distribution(200, n=1000, random_state=0)
    >>> model = CondensedClassifier().fit(*hard.sample(1000, random_state=1))
    >>> hard.error(model) > bounds.error_floor(1000, 200).error
    True
    """
    if not (is_whole(density_constant) and density_constant >= 2):
        raise ValueError(
            f"density_constant must be a whole number, 2 or more, not {density_constant!r}."
        )
    n_light = int(density_constant) - 1
    if not (is_whole(n) and n >= n_light / 4):
        raise ValueError(f"n must be a whole number, {math.ceil(n_light / 4)} or more, not {n!r}.")
    # Labels must not follow a sample that is drawn with the same seed.
    random = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))
    probabilities = np.append(1 - n_light / (4 * int(n)), np.full(n_light, 1 / (4 * int(n))))
    points = np.eye(n_light + 1, dtype=np.float32)
    return FiniteDistribution(points, random.integers(2, size=n_light + 1), probabilities)
