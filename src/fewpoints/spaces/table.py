"""The one table of distances, by name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from fewpoints.spaces.base import Space
from fewpoints.spaces.callables import UserDistance
from fewpoints.spaces.cosine import Cosine
from fewpoints.spaces.dtw import DynamicTimeWarping
from fewpoints.spaces.euclidean import Euclidean, SquaredEuclidean
from fewpoints.spaces.hausdorff import Hausdorff
from fewpoints.spaces.jensen_shannon import JensenShannon
from fewpoints.spaces.levenshtein import Levenshtein
from fewpoints.spaces.minkowski import manhattan, minkowski
from fewpoints.spaces.precomputed import Precomputed

# The keywords of each entry are that distance's metric_params.
METRICS: dict[str, Callable[..., Space[Any]]] = {
    "euclidean": Euclidean,
    "sqeuclidean": SquaredEuclidean,
    "manhattan": manhattan,
    "cosine": Cosine,
    "minkowski": minkowski,
    "jensenshannon": JensenShannon,
    "dtw": DynamicTimeWarping,
    "hausdorff": Hausdorff,
    "levenshtein": Levenshtein,
    "precomputed": Precomputed,
}


def make_space(metric: Any, metric_params: Mapping[str, Any] | None) -> Space[Any]:
    """Return the space for a name or a callable."""
    if not (metric_params is None or isinstance(metric_params, Mapping)):
        raise TypeError(f"metric_params must be a dict or None, not {metric_params!r}.")
    keywords = dict(metric_params or {})
    if callable(metric):
        return UserDistance(metric, keywords)
    if not isinstance(metric, str) or metric not in METRICS:
        raise ValueError(f"Unknown metric {metric!r}. Use {', '.join(METRICS)}, or a callable.")
    for name in keywords:
        accepted = inspect.signature(METRICS[metric]).parameters
        if name not in accepted:
            raise ValueError(
                f"The metric {metric!r} has no parameter {name!r}. "
                f"It takes {', '.join(accepted) or 'none'}."
            )
    return METRICS[metric](**keywords)
