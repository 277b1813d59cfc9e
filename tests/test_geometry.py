import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewpoints import CondensedClassifier, geometry, pairwise
from tests import naive
from tests.semimetrics import density_constant, problems


@given(problem=problems())
def test_radius_and_margin_equal_brute_force(problem):
    D, y = problem.distances, problem.y
    across = D[y[:, None] != y]
    assert geometry.radius(D, metric="precomputed") == D.max(axis=1).min()
    assert geometry.margin(D, y, metric="precomputed") == across.min(initial=np.inf)
    positive = geometry.margin(D, y, metric="precomputed", positive=True)
    assert positive == across[across > 0].min(initial=np.inf)


@given(problem=problems(), radius=st.sampled_from([0.5, 1, 4, 9, 1e5, np.inf]))
def test_the_net_is_the_greedy_one(problem, radius):
    D, kept = problem.distances, []
    for row in range(len(D)):
        if (D[row, kept] >= radius).all():
            kept.append(row)
    assert geometry.net(D, radius, metric="precomputed").tolist() == kept
    shuffled = geometry.net(D, radius, metric="precomputed", random_state=0)
    assert (D[:, shuffled].min(axis=1) < radius).all()
    assert (D[np.ix_(shuffled, shuffled)] < radius).sum() == len(shuffled)


@pytest.mark.parametrize(("metric", "params"), naive.SETTINGS, ids=str)
def test_measures_agree_with_the_matrix_under_every_metric(metric, params):
    rng, options = np.random.default_rng(0), {"metric": metric, "metric_params": params}
    X, y = naive.examples(metric, 200, rng), rng.integers(3, size=200)
    D = pairwise(X, **options)
    assert geometry.radius(X, **options) == pytest.approx(D.max(axis=1).min())
    assert geometry.margin(X, y, **options) == pytest.approx(D[y[:, None] != y].min())


def test_alternating_points_need_more_than_the_radius_over_the_margin_suggests():
    X, y = np.arange(-2, 3)[:, None], [0, 1, 0, 1, 0]
    assert (geometry.radius(X), geometry.margin(X, y)) == (2, 1)
    assert density_constant(pairwise(X, metric="euclidean")) == 3
    assert len(CondensedClassifier("net").fit(X, y).support_) == 5


@pytest.mark.parametrize("radius", [0, -1, float("nan"), "1"])
def test_a_net_needs_a_positive_radius(radius):
    with pytest.raises(ValueError, match="radius"):
        geometry.net([[0], [1]], radius)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "cosine"])
def test_the_diameter_is_the_largest_distance(metric):
    X = np.random.default_rng(0).normal(size=(1100, 3))
    assert geometry.diameter(X, metric=metric) == pytest.approx(pairwise(X, metric=metric).max())
    assert geometry.diameter(X[:1], metric=metric) == 0
