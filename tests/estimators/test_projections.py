import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from fewpoints import MarginProjection, SpanProjection, bounds, geometry
from tests import naive_margins as naive


def with_margin(count, width, margin, rng):
    """Return unit rows that all lie exactly at the margin along the first axis."""
    X, signs = rng.normal(size=(count, width)), rng.choice([-1, 1], count)
    X[:, 0] = 0
    X *= (1 - margin**2) ** 0.5 / np.linalg.norm(X, axis=1, keepdims=True)
    X[:, 0] = margin * signs
    return X, signs


def share_lost(projection, X, signs, margin):
    """Return the share of rows within half the margin of the true normal's image."""
    normal, images = projection.transform(np.eye(1, X.shape[1]))[0], projection.transform(X)
    lengths = np.linalg.norm(normal) * np.linalg.norm(images, axis=1).clip(min=1)
    return np.mean(signs * (images @ normal) / lengths < margin / 2)


@pytest.mark.parametrize(
    ("make", "too_small"),
    [(lambda **options: SpanProjection(kernel="linear", **options), 1), (MarginProjection, 3)],
    ids=["span", "random"],
)
def test_the_margin_is_kept_as_often_as_promised_and_not_at_a_tiny_size(make, too_small):
    margin, error, confidence, width = 0.45, 0.2, 0.8, 2000
    X, signs = with_margin(1500, width, margin, np.random.default_rng(0))
    failures = []
    for size in ("auto", too_small):
        options = {"n_components": size, "margin": margin, "error": error, "confidence": confidence}
        fits = [make(random_state=seed, **options).fit(X[:1200]) for seed in range(15)]
        assert fits[0].n_components_ < 1200 * 0.7
        failures.append(
            np.mean([share_lost(fit, X[1200:], signs[1200:], margin) > error for fit in fits])
        )
    assert failures[0] <= 1 - confidence < failures[1]


def test_all_distances_are_kept_as_often_as_promised_and_not_at_a_tenth_of_the_size():
    X = np.random.default_rng(0).normal(size=(30, 1500))
    size = bounds.distortion_dimension(30, 0.4, confidence=0.8)

    def fails(n_components, seed):
        projection = MarginProjection(
            n_components, distortion=0.4, confidence=0.8, random_state=seed
        )
        images = projection.fit_transform(X)
        assert images.shape[1] in (size, size // 10)
        return np.abs(pdist(images, "sqeuclidean") / pdist(X, "sqeuclidean") - 1).max() > 0.4

    derived, tenth = (np.mean([fails(n, seed) for seed in range(20)]) for n in ("auto", size // 10))
    assert derived <= 0.2 < tenth


@pytest.mark.parametrize("kernel", naive.DEFINITE)
def test_the_outputs_are_the_orthogonal_projection_even_of_a_deficient_subset(kernel):
    rng = np.random.default_rng(0)
    X, queries = np.tile(rng.normal(size=(15, 3)), (4, 1)), rng.normal(size=(9, 3))
    projection = SpanProjection(30, kernel=kernel, random_state=0, **naive.SETTINGS).fit(X)
    kept, function = projection.prototypes_, naive.KERNELS[kernel]
    assert projection.n_components_ == np.linalg.matrix_rank(function(kept, kept)) <= 15
    across, images = function(queries, kept), projection.transform(queries)
    assert np.allclose(
        images @ images.T, across @ np.linalg.pinv(function(kept, kept), 1e-12) @ across.T
    )
    assert len(projection.get_feature_names_out()) == images.shape[1]


@pytest.mark.parametrize("epsilon", [0.5, 0.1])
def test_a_coresets_span_keeps_the_margin_where_as_many_random_rows_do_not(epsilon):
    X, y = make_circles(600, noise=0.06, factor=0.4, random_state=0)
    whole = geometry.polytope_distance(X[y == 0], X[y == 1], kernel="rbf", gamma=8)

    def margin(projection):
        images = projection.set_params(gamma=8, random_state=0).fit(X, y).transform(X)
        return geometry.polytope_distance(images[y == 0], images[y == 1], epsilon=1e-4).upper

    by_coreset = SpanProjection(selection="coreset", epsilon=epsilon)
    assert (
        margin(by_coreset)
        >= (1 - epsilon) * whole.lower
        > margin(SpanProjection(len(by_coreset.support_)))
    )
    assert len(by_coreset.support_) < 60


def test_the_two_chain_in_a_pipeline():
    X, y = make_circles(600, noise=0.05, factor=0.4, random_state=0)
    for second in (MarginProjection(12, random_state=0), MarginProjection(margin=0.3)):
        model = make_pipeline(SpanProjection(200, gamma=2, random_state=0), second, LinearSVC())
        assert model.fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.98


def test_any_objects_can_be_projected():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    images = SpanProjection(kernel=shared_letters).fit_transform(["ab", "bc", "abc", "ba"])
    assert np.allclose(images[0] @ images.T, [2, 1, 2, 2])


@pytest.mark.parametrize("kind", [SpanProjection, MarginProjection])
@pytest.mark.parametrize(
    "options", [{"n_components": 0}, {"margin": 2}, {"error": 1, "margin": 0.5}]
)
def test_bad_parameters_are_named(kind, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        kind(**options).fit(np.eye(3))


def test_one_seed_gives_one_projection_in_either_precision_and_overflow_is_named():
    X = np.random.default_rng(0).normal(size=(3, 40))
    model = MarginProjection(5, random_state=0)
    single = model.fit_transform(X.astype(np.float32))
    assert model.fit_transform(X) == pytest.approx(single, abs=1e-5)
    X[2] = 1.7e308
    with pytest.raises(ValueError, match="Row 2 overflows"):
        model.transform(X)
