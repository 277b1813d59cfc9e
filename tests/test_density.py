import math

import numpy as np
import pytest
from hypothesis import given

from fewpoints import bounds, geometry, pairwise
from tests import naive
from tests.semimetrics import density_constant, problems


def is_packing(D, found):
    spacing = D[np.ix_(found.packing, found.packing)] + np.diag(np.full(len(found.packing), np.inf))
    return D[found.centre, found.packing].max() < 2 * spacing.min()


@given(problem=problems(most_rows=10))
def test_the_constant_equals_brute_force_and_bounds_every_net(problem):
    D = problem.distances
    found = geometry.density_dimension(D, metric="precomputed")
    assert found.is_exact
    assert found.lower == found.upper == math.log2(density_constant(D))
    assert is_packing(D, found)
    radius = geometry.radius(D, metric="precomputed")
    for margin in np.unique(D[D > 0]):
        size = len(geometry.net(D, margin, metric="precomputed"))
        assert size <= bounds.net_size(radius, margin, found.upper)


@pytest.mark.parametrize(("metric", "params"), naive.SETTINGS, ids=str)
def test_an_estimate_is_from_below_and_says_so(metric, params):
    X = naive.examples(metric, 150, np.random.default_rng(0))
    options = {"metric": metric, "metric_params": params}
    rough, exact = (geometry.density_dimension(X[:30], max_rows=n, **options) for n in (15, 30))
    assert rough.lower <= exact.lower <= rough.upper
    assert (rough.is_exact, exact.is_exact) == (False, True)
    found = geometry.density_dimension(X, **options)
    assert is_packing(pairwise(X, **options), found)
    assert found.is_exact or "lower estimate" in str(found)


@pytest.mark.parametrize(
    ("metric", "params", "n_dims"),
    [
        ("euclidean", {}, 1),
        ("euclidean", {}, 2),
        ("sqeuclidean", {}, 1),
        ("sqeuclidean", {}, 2),
        ("minkowski", {"p": 0.5}, 2),
        ("minkowski", {"p": 3}, 2),
        ("jensenshannon", {}, 3),
        ("jensenshannon", {"root": False}, 3),
        ("hausdorff", {"rank": 1}, 1),
    ],
)
def test_dense_samples_stay_under_the_bound_of_their_space(metric, params, n_dims):
    shape = (600, 2, n_dims) if metric == "hausdorff" else (600, n_dims)
    X = np.random.default_rng(0).random(shape)
    found = geometry.density_dimension(X, metric=metric, metric_params=params)
    known = bounds.density_dimension(metric, n_dims, params, set_size=2)
    assert 1 <= found.lower <= found.upper == known


def test_the_bounds_of_spaces_have_their_stated_constants():
    settings = [("sqeuclidean", {}), ("jensenshannon", {"root": False}), ("minkowski", {})]
    constants = [2 ** bounds.density_dimension(name, 1, params) for name, params in settings]
    assert constants == pytest.approx([3.83, 4.40, 5], abs=0.005)
    assert 2 ** bounds.density_dimension("minkowski", 1, {"p": 0.5}) == pytest.approx(14.657, 1e-4)
    assert bounds.density_dimension("dtw", 5) == math.inf
    with pytest.raises(ValueError, match="set_size"):
        bounds.density_dimension("hausdorff", 2, {"rank": 2})


def test_copies_do_not_make_a_sample_large():
    found = geometry.density_dimension(np.tile(np.arange(5), 1000)[:, None])
    assert (found.is_exact, len(found.packing)) == (True, 3)
