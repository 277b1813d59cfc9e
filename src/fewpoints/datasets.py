"""Hard instances, which show that the size bounds cannot be much improved."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewpoints.spaces.parameters import is_whole, share

__all__ = ["coreset_lower_bound"]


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
