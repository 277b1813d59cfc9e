"""A map to the span of a few examples, which keeps a margin."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from fewpoints import bounds
from fewpoints.compiled.jit import Array
from fewpoints.estimators.coreset_svc import CoresetSVC
from fewpoints.estimators.kept_rows import KeptRows, Training, declare_kernel
from fewpoints.lazy.queries import lazily
from fewpoints.scans.products import kernel_block, require_finite
from fewpoints.scans.sample import Rows, Sample, draw_tags
from fewpoints.scans.tiles import cut_rows, map_rows
from fewpoints.scans.workers import Workers
from fewpoints.spaces.kernels import Kernel, KernelSettings, make_kernel
from fewpoints.spaces.parameters import count_or_auto

_DEFAULT_SIZE, _LARGEST_SPAN = 100, 10_000


def _orthonormaliser(gram: Array) -> Array:
    """Return the mixtures of rows that form an orthonormal basis of their span."""
    require_finite(gram)
    values, vectors = linalg.eigh(gram)
    if values[0] < -1e-6 * abs(values[-1]):
        raise ValueError(
            "The kernel is not positive definite on these examples, so they have no span to "
            "project on. SpanClassifier takes any similarity."
        )
    # Rounding alone makes values as large as the lowest is negative.
    is_real = values > max(len(gram) * np.finfo(float).eps * values[-1], -4 * values[0], 0)
    basis = (vectors[:, is_real] / np.sqrt(values[is_real]))[:, ::-1]
    return np.ascontiguousarray(basis) if is_real.any() else np.zeros((len(gram), 1))


class SpanProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KeptRows):  # type: ignore[misc]
    """Project on the span of a few examples in a kernel's feature space.

    This is Balcan, Blum and Vempala's map. It needs kernel values alone, and the products
    of its outputs are those of the projections.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        How many examples to draw, or at most to pick. "auto" derives it from ``margin``, and
        without one is 100. No more are taken than there are.
    kernel, gamma, degree, coef0
        As in :class:`fewpoints.SVC`. The kernel must be positive definite.
    selection : {"random", "coreset"}, default="random"
        ``"coreset"`` needs labels, and keeps ``1 - epsilon`` of the margin on all training rows.
    margin : float, optional
        The margin through the origin that the data is believed to have, within the unit ball.
    error, confidence : float, default=0.1, 0.95
        With that confidence, all but that share of the distribution keeps half of ``margin``.
    epsilon : float, default=0.1
    C : float, default=np.inf
        Both as in :class:`fewpoints.CoresetSVC`.
    random_state : int or RandomState, optional
    n_jobs : int, optional

    Attributes
    ----------
    support_ : ndarray of shape (n_kept,)
        The kept rows' indices in the training data.
    prototypes_ : array, CSR matrix or list of n_kept examples
    n_components_ : int
        The rank of those, which is the number of outputs.
    components_ : ndarray of shape (n_kept, n_components_)
        The basis, as mixtures of the kept examples.

    Examples
    --------
    >>> X = [[1, 0, 0], [2, 0, 0], [0, 3, 0]]
    >>> Z = SpanProjection(kernel="linear").fit_transform(X)
    >>> Z.shape, np.allclose(Z @ Z.T, np.inner(X, X))
    ((3, 2), True)
    """

    components_: Array

    def __init__(
        self,
        n_components: Any = "auto",
        *,
        kernel: Any = "rbf",
        gamma: Any = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        selection: str = "random",
        margin: float | None = None,
        error: float = 0.1,
        confidence: float = 0.95,
        epsilon: float = 0.1,
        C: float = np.inf,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.selection = selection
        self.margin = margin
        self.error = error
        self.confidence = confidence
        self.epsilon = epsilon
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Any:
        """Choose the examples, and find a basis of their span. Only a coreset reads ``y``."""
        if self.selection not in ("random", "coreset"):
            raise ValueError(f"selection must be 'random' or 'coreset', not {self.selection!r}.")
        size = count_or_auto("n_components", self.n_components)
        settings = KernelSettings(self.kernel, self.gamma, self.degree, self.coef0)
        collection, examples = self._read(make_kernel(settings), X)
        settings = settings.resolved(examples)
        space = make_kernel(settings)
        space.require_symmetric(examples)
        if self.selection == "coreset":
            shared = {"random_state": self.random_state, "n_jobs": self.n_jobs} | settings._asdict()
            machine = CoresetSVC(self.epsilon, C=self.C, max_support=size, **shared)
            support = machine.fit(collection, y).support_
        else:
            if self.margin is not None:
                derived = bounds.span_size(self.margin, self.error, confidence=self.confidence)
                size = size or derived
            order = draw_tags(len(examples), check_random_state(self.random_state))
            support = order[: size or _DEFAULT_SIZE]
        if len(support) > _LARGEST_SPAN:
            raise ValueError(
                f"A span of {len(support):,} examples is past the limit of {_LARGEST_SPAN:,}. "
                "Give a smaller n_components, or a larger margin or error."
            )
        kept = examples.take(support)
        arithmetic = space.arithmetic(kept, "double")
        with Workers(self.n_jobs, space.threaded) as workers:
            workers.hold_blas()
            rows = arithmetic.encode(kept)
            basis = _orthonormaliser(kernel_block(arithmetic, rows, rows, workers)[:, : len(rows)])
        fitted = {"components_": basis, "n_components_": basis.shape[1], "_settings": settings}
        sample = Sample(space, Rows.of(examples), workers)
        self._adopt(Training(space, X, collection, sample), support, **fitted)
        self._evaluator = self._new_evaluator()
        return self

    def _fitted_space(self) -> Kernel[Any]:
        return make_kernel(self._settings)

    def _new_evaluator(self) -> tuple[Any, Any, Any]:
        space, kept = self._searcher
        arithmetic = space.arithmetic(kept, "double")
        references = arithmetic.encode(kept)
        return arithmetic, references, arithmetic.blocks(references)

    _evaluator = cached_property(_new_evaluator)

    @property
    def _n_features_out(self) -> int:
        return int(self.components_.shape[1])

    @lazily
    def transform(self, X: Any) -> Array:
        """Return each example's coordinates in the span, of shape (n, n_components_)."""
        queries = self._queries(X)
        arithmetic, kept, fill = self._evaluator
        coordinates = np.empty((len(queries), self._n_features_out))

        def project(some: Any, tile: slice) -> None:
            rows = arithmetic.encode(some)
            block = arithmetic.allocate(len(rows), len(kept))
            fill(rows, block)
            require_finite(block)
            np.matmul(block[:, : len(kept)], self.components_, out=coordinates[tile])

        cost = max(arithmetic.cost(kept, kept) + self._n_features_out / 20, 20.0)
        with Workers(self.n_jobs, self._searcher[0].threaded) as workers:
            map_rows(project, queries, cut_rows(len(queries), len(kept), cost), workers)
        return coordinates

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.selection == "coreset"
        declare_kernel(tags, self.kernel)
        return tags
