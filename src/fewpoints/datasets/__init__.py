"""Hard instances, and generated samples of each kind of data."""

from fewpoints.datasets.generated import (
    misspelt_words,
    outline_points,
    shaped_series,
    topic_histograms,
)
from fewpoints.datasets.hard import FiniteDistribution, coreset_lower_bound, hard_distribution

__all__ = [
    "FiniteDistribution",
    "coreset_lower_bound",
    "hard_distribution",
    "misspelt_words",
    "outline_points",
    "shaped_series",
    "topic_histograms",
]
