"""Distances, projections, and the measures of a sample."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.random_projection import GaussianRandomProjection

from benchmarks.harness import Row
from benchmarks.survey import inputs, peers
from benchmarks.survey.inputs import Input
from benchmarks.survey.measure import beside_floor, beside_models, beside_peers
from fewpoints import MarginProjection, SpanProjection, diagnose, geometry, pairwise


def _for_distances() -> Iterator[Input]:
    dense, single = inputs.table(3000), inputs.table(3000, dtype=np.float32)
    for metric in ("euclidean", "sqeuclidean", "manhattan", "cosine"):
        yield dense.under(metric)
    yield single.under("euclidean")
    yield single.under("cosine")
    yield inputs.table(1000).under("minkowski", p=3)
    yield inputs.table(3000, 512).under("euclidean")
    yield inputs.documents(3000).under("cosine")
    yield inputs.documents(1000).under("manhattan")
    yield inputs.histograms(1000)
    yield inputs.series(300)
    yield inputs.series(300, is_equal=False)
    yield inputs.stored("BasicMotions", "dtw")
    yield inputs.point_sets(200)
    yield inputs.strings(3000)


def distances() -> Iterator[Row]:
    for given in _for_distances():
        for task, A, B in (
            ("pairwise, one query", given.queries[:1], given.X),
            ("pairwise, 100 x 100", given.queries[:100], given.X[:100]),
            ("pairwise, all", given.queries, given.X),
        ):
            if "100" not in task or len(given) > 100:
                ours = partial(pairwise, A, B, **given.distance)
                yield beside_peers(task, given.title, ours, peers.matrices(given, A, B))


def _transforming(given: Input, ours: object, peer: object) -> Iterator[Row]:
    name = type(ours).__name__
    tasks = (
        (f"{name} fit", "fit", (given.X,)),
        (f"{name} transform", "transform", (given.queries,)),
        (f"{name} transform, one", "transform", (given.queries[:1],)),
    )
    return beside_models(given.title, ours, {type(peer).__name__: peer}, tasks)


def projections() -> Iterator[Row]:
    tables = [inputs.table(size) for size in (100, 100_000)]
    for given in (*tables, inputs.table(10_000, 512, dtype=np.float32), inputs.documents(10_000)):
        size = min(len(given), 300)
        span = SpanProjection(size, gamma=0.01, random_state=0)
        yield from _transforming(given, span, Nystroem(gamma=0.01, n_components=size))
    for given in (inputs.table(100, 2000), inputs.table(10_000, 2000), inputs.documents(10_000)):
        yield from _transforming(given, MarginProjection(200), GaussianRandomProjection(200))


def _measuring(given: Input) -> Iterator[Row]:
    X, y, distance, count = given.X, given.y, given.distance, len(given)
    all_pairs, enemy_pairs = count**2 / 2, given.n_enemy_pairs
    scale = float(np.quantile(pairwise(X[:100], given.queries[:100], **distance), 0.01))
    size = len(geometry.net(X, scale, **distance))
    for function, arguments, n_needed in (
        (geometry.radius, (X,), all_pairs),
        (geometry.diameter, (X,), all_pairs),
        (geometry.margin, (X, y), enemy_pairs),
        (geometry.net, (X, scale), count * size),
        (geometry.separation, (X, y, scale), enemy_pairs),
        (geometry.density_dimension, (X,), min(count, 1000) ** 2),
    ):
        ours = partial(function, *arguments, **distance)
        yield beside_floor(f"geometry.{function.__name__}", given, ours, lambda n=n_needed: n)
    found = []
    yield beside_floor(
        "diagnose",
        given,
        lambda: found.append(diagnose(X, y, **distance)),
        # All pairs of the sample for its margin, its conflicts and its cover; then the queries.
        lambda: 3 * found[0].n_sampled ** 2 / 2 + found[0].n_queries * count,
    )


def samples() -> Iterator[Row]:
    for given in (inputs.table(100), inputs.table(10_000), inputs.table(100_000)):
        yield from _measuring(given)
    yield from _measuring(inputs.series(2000))
    for size in (10_000, 100_000):
        given, found = inputs.table(size), []
        P, Q = given.X, given.queries + 0.7
        yield beside_floor(
            "geometry.polytope_distance",
            given,
            lambda P=P, Q=Q, found=found: found.append(geometry.polytope_distance(P, Q)),
            lambda found=found, size=size: 2 * size * found[0].n_steps,
        )
