"""Searching the scale of a net for the least bound. The bound has several local minima."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.scans import tiles
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Examples, Space

_WIDEST_ODDS = 16
# The first pass takes every fourth scale; then the gaps around this many of the best are halved.
_COARSE, _REFINED = 4, (3, 2)


def candidate_scales(space: Space[Any], examples: Examples, workers: Workers) -> Array:
    """Return falling scales, from infinity, for examples in a random order.

    The grid is geometric in the odds that two rows are closer than the scale. Unlike one in
    the distance, it is as fine in a thousand dimensions as in two, and the same under any
    rising function of the distance.
    """
    count = len(examples)
    # Drawing a few rows' worth of pairs reaches down to the nearest neighbours' distances.
    n_probes = min(count, max(2**18 // count, 8), 64)
    probes, others = examples.take(slice(n_probes)), examples.take(slice(2**17))
    distances = tiles.within(space, others, probes, np.inf, workers).distances
    distances = np.sort(distances[distances > 0])
    odds = _WIDEST_ODDS / 2 ** np.arange(0, np.log2(_WIDEST_ODDS * 4 * count), 0.5)
    ranks = (len(distances) * odds / (1 + odds)).astype(np.intp)
    return np.append(np.inf, np.unique(distances[ranks[ranks < len(distances)]])[::-1])


def search(scales: Array, score: Callable[[float], Any]) -> None:
    """Call ``score`` on promising scales, coarse to fine. None says that a scale is too small."""
    scores: dict[int, Any] = {}
    last = len(scales) - 1

    def visit(place: int) -> None:
        nonlocal last
        if 0 <= place <= last and place not in scores:
            if (found := score(float(scales[place]))) is None:
                last = place - 1
            else:
                scores[place] = found

    # Edit distances and small samples have so few scales that all can be tried.
    step = _COARSE if len(scales) > 16 else 1
    for place in (0, *range(1, last, step), last):
        visit(place)
    for count in _REFINED:
        step //= 2
        for place in sorted(scores, key=scores.__getitem__)[:count]:
            visit(place - step)
            visit(place + step)
