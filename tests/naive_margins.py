"""Kernels and margins by their plain definitions, from code that is not ours."""

import numpy as np
from rapidfuzz import distance, process
from scipy import optimize
from scipy.spatial.distance import cdist

GAMMA, DEGREE, COEF0 = 0.3, 3, 0.5
SETTINGS = {"gamma": GAMMA, "degree": DEGREE, "coef0": COEF0}

KERNELS = {
    "linear": lambda A, B: A @ B.T,
    "poly": lambda A, B: (GAMMA * A @ B.T + COEF0) ** DEGREE,
    "rbf": lambda A, B: np.exp(-GAMMA * cdist(A, B, "sqeuclidean")),
    "laplacian": lambda A, B: np.exp(-GAMMA * cdist(A, B, "cityblock")),
    "sigmoid": lambda A, B: np.tanh(GAMMA * A @ B.T + COEF0),
}
DEFINITE = [name for name in KERNELS if name != "sigmoid"]


def edit_similarity(A, B):
    assert all(isinstance(word, str) for word in (*A, *B))
    return np.exp(-0.02 * process.cdist(A, B, scorer=distance.Levenshtein.distance, dtype=np.int32))


def words(count):
    rng = np.random.default_rng(0)
    labels = np.arange(count) % 2
    return [
        "".join(rng.choice(list(("aab", "abb")[k]), rng.integers(5, 25))) for k in labels
    ], labels


def features(gram):
    """Return points whose products are the matrix."""
    values, vectors = np.linalg.eigh(gram)
    return vectors * np.sqrt(values.clip(min=0))


def hull_distance(P, Q=None):
    """Solve the quadratic programme exactly, as non-negative least squares on all differences."""
    points = P if Q is None else (P[:, None] - Q).reshape(-1, P.shape[1])
    system = np.vstack([points.T, np.ones(len(points))])
    mixture = optimize.nnls(system, np.eye(len(system))[-1], maxiter=100_000)[0]
    return np.linalg.norm(mixture @ points) / mixture.sum()


def objectives(model, gram, signs, caps):
    """Return a two-class hinge SVM's primal and dual objectives."""
    weights, among = model.dual_coef_[0], gram[np.ix_(model.support_, model.support_)]
    values = gram[:, model.support_] @ weights + model.intercept_[0]
    half = weights @ among @ weights / 2
    return half + np.sum(caps * (1 - signs * values).clip(min=0)), np.abs(weights).sum() - half
