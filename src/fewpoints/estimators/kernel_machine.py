"""The predictor that lets one kernel machine for each two classes vote."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fewpoints.compiled.jit import Array
from fewpoints.estimators.base import KeptRowsClassifier
from fewpoints.estimators.kept_rows import declare_kernel
from fewpoints.margins.one_vs_one import pair_number
from fewpoints.scans.decisions import Decisions, ranked
from fewpoints.scans.workers import Workers
from fewpoints.spaces import Examples
from fewpoints.spaces.kernels import Kernel, KernelSettings, make_kernel
from fewpoints.spaces.vectors import Dense


class KernelMachine(KeptRowsClassifier):
    """Base of the SVMs. Their fitted attributes have the layout of scikit-learn's ``SVC``."""

    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    n_support_: Array
    _settings: KernelSettings
    # In both, the lower class of a pair is the positive one.
    _weights: Array
    _intercepts: Array

    def _given_settings(self) -> KernelSettings:
        return KernelSettings(self.kernel, self.gamma, self.degree, self.coef0)

    def _fitted_space(self) -> Kernel[Any]:
        return make_kernel(self._settings)

    @cached_property
    def _decisions(self) -> Decisions:
        return self._new_decisions()

    def _new_decisions(self) -> Decisions:
        if len(self.n_support_) != len(self.classes_):
            raise ValueError("The model's support vectors do not match its classes.")
        return Decisions(*self._searcher, self.n_support_, self._weights, self._intercepts)

    def _finish(self, centre: Array | None) -> None:
        """Build the predictor. The fit saw the rows less the centre, if there is one."""
        self._decisions = self._new_decisions()
        if centre is not None:
            at_centre = self._decide(Dense(centre[None]), np.ravel, False)
            self._intercepts = self._decisions.intercepts = 2 * self._intercepts - at_centre

    def _decide(self, queries: Examples, digest: Callable[[Array], Array], coarse: bool) -> Array:
        with Workers(self.n_jobs, self._searcher[0].threaded) as workers:
            return self._decisions.of(queries, digest, coarse, workers)

    def _ranked(self, values: Array) -> Array:
        return ranked(values, len(self.classes_))

    def _scores(self, queries: Examples, for_each_pair: bool) -> Array:
        coarse = isinstance(queries, Dense) and queries.values.dtype == np.float32
        if len(self.classes_) == 2:
            return -self._decide(queries, np.ravel, coarse)
        return self._decide(queries, np.asarray if for_each_pair else self._ranked, coarse)

    def _best_ranked(self, queries: Examples) -> Array:
        """Return the class with the highest score, as ``_scores`` gives them."""
        with Workers(self.n_jobs, self._searcher[0].threaded) as workers:
            return self.classes_[self._decisions.winners(queries, workers)]

    def _like_kept(self, matrix: Array) -> Any:
        is_sparse = sparse.issparse(self.prototypes_) and not callable(self._settings.kernel)
        return type(self.prototypes_)(matrix) if is_sparse else matrix

    @property
    def _sign(self) -> float:
        self._require_fitted()
        return -1.0 if len(self.classes_) == 2 else 1.0

    @property
    def prototype_labels_(self) -> Array:
        """The kept rows' classes."""
        return self.classes_.repeat(self.n_support_)

    @property
    def dual_coef_(self) -> Any:
        """The support vectors' weights, of shape (n_classes - 1, n_kept)."""
        return self._like_kept(self._sign * self._weights + 0.0)

    @property
    def intercept_(self) -> Array:
        """The constant of each pair's decision value."""
        return self._sign * self._intercepts

    @property
    def support_vectors_(self) -> Any:
        """``prototypes_`` in float64; empty under a callable or precomputed kernel."""
        if self._searcher[0].takes != "vectors":
            return np.zeros((0, 0))
        return self.prototypes_.astype(np.float64, copy=False)

    @property
    def coef_(self) -> Any:
        """Under the linear kernel, the normal of each pair's plane."""
        space, kept = self._searcher
        if self._settings.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        vectors = self.support_vectors_
        if not sparse.issparse(vectors):
            vectors = space.centred(kept, kept)[0].values
        owners = np.repeat(np.arange(len(self.classes_)), self.n_support_)
        rivals, rows = self._weights.nonzero()
        others = rivals + (rivals >= owners[rows])
        places = pair_number(owners[rows], others, len(self.classes_)), rows
        shape = len(self._intercepts), len(owners)
        normals = (
            sparse.csr_array((self._sign * self._weights[rivals, rows], places), shape) @ vectors
        )
        if sparse.issparse(normals):
            return self._like_kept(normals.sorted_indices())
        normals.flags.writeable = False
        return normals

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        declare_kernel(tags, self.kernel)
        return tags
