"""``SVC`` beside scikit-learn over kernels, C, weights, class counts, scales and formats."""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.harness import Row, against, duration, geometric_mean, race
from fewpoints import SVC

# scikit-learn would take hours on parts of the grid. Stopping it early flatters its times.
_PEER_STEPS = 200_000


def _problems(n_rows: int, kernel: str) -> Iterator[tuple[Any, Any, Any, float]]:
    rng = np.random.default_rng(n_rows)
    for n_classes, form in product((2, 5), ("scaled", "unscaled", "weighted", "CSR")):
        X, y = make_classification(
            n_rows, 20, n_informative=8, n_classes=n_classes, flip_y=0.05, random_state=n_rows
        )
        if form == "unscaled":
            X = X * np.logspace(-1, 2, 20) + 5
        elif form == "CSR":
            X = sparse.csr_matrix(X * (rng.random(X.shape) < 0.3))
        if kernel == "precomputed":
            X = rbf_kernel(X, gamma=1e-4 if form == "unscaled" else 0.02)
        for C in (1e-3, 1, 100, 1e4):
            yield X, y, rng.uniform(0.2, 5, n_rows) if form == "weighted" else None, C


def _measure(kernel: str, X: Any, y: Any, weights: Any, C: float) -> tuple[float, float, float]:
    """Return both times, and the largest difference of decision values if both converged."""
    settings = {"kernel": kernel, "C": C, "decision_function_shape": "ovo"}
    models = SVC(**settings), svm.SVC(max_iter=_PEER_STEPS, **settings)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        runs = {str(i): lambda m=model: m.fit(X, y, weights) for i, model in enumerate(models)}
        timings = race(runs, rounds=4, patience=0.02)
    ours, peer = (model.decision_function(X) for model in models)
    apart = np.abs(ours - peer).max() / max(np.abs(peer).max(), 1)
    return timings["0"].seconds, timings["1"].seconds, np.nan if models[1].fit_status_ else apart


def against_scikit_learn() -> Iterator[Row]:
    for n_rows, kernel in product((200, 1000), ("linear", "poly", "rbf", "sigmoid", "precomputed")):
        ours, peer, apart = np.array(
            [_measure(kernel, *each) for each in _problems(n_rows, kernel)]
        ).T
        lag, ratios = max((ours - peer).max(), 0), peer / ours
        yield {
            "rows": f"{n_rows:,}",
            "kernel": kernel,
            "fits": len(ours),
            "peer cut short": int(np.isnan(apart).sum()),
            "values apart: median, most": f"{np.nanmedian(apart):.0e}, {np.nanmax(apart):.0e}",
            "speed-up: least, mean": f"{ratios.min():.2g}x, {geometric_mean(ratios):.2g}x",
            "largest lag": duration(lag) if lag else "none",
        } | against(lag * 1e3, 0 if n_rows == 200 else 3, "{:g} ms", at_most=True)
