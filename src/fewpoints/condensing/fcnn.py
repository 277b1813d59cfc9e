"""The fast condensed nearest-neighbour rule."""

from fewpoints.scans.nearest_kept import NearestKept


def fcnn(nearest: NearestKept) -> None:
    """Each round, let every kept row nominate the closest row that it mislabels."""
    # The textbook seeds with class centroids, which depend on rows that are never kept.
    # First rows do not, and the stable compression bound needs that.
    nominees = nearest.closest_violators() if nearest.kept.size else nearest.first_of_each_class()
    while nominees.size:
        nearest.add(nominees)
        nominees = nearest.closest_violators()
