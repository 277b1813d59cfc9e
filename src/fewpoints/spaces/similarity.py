"""Similarities under any distance or kernel: raw values, then a shape that gamma sets.

The raw values do not depend on gamma, so one set of them serves a search for it.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.spaces.base import Domain
from fewpoints.spaces.euclidean import SquaredEuclidean
from fewpoints.spaces.kernels import Kernel, KernelSettings, make_kernel
from fewpoints.spaces.kernels.formulas import LOG2_E, Exponential
from fewpoints.spaces.kernels.tiles import apply_shape
from fewpoints.spaces.table import make_space

_PROBES = 512
_AS_METRICS = {"rbf": "sqeuclidean", "laplacian": "manhattan"}


class SimilaritySettings(NamedTuple):
    """``exp(-gamma * metric)``, unless there is a kernel."""

    metric: Any
    metric_params: Mapping[str, Any] | None
    kernel: Any
    gamma: Any
    degree: int
    coef0: float


class _KernelBlocks:
    """A kernel, with the ``block`` and ``cost`` of a distance."""

    def __init__(self, kernel: Kernel[Any]) -> None:
        self._kernel = kernel

    def cost(self, rows: Any, references: Any) -> float:
        return 1 + min(getattr(rows, "n_columns", 1000), 1000) / 20

    def block(self, rows: Any, references: Any, dtype: Any = np.float64) -> Array:
        arithmetic = self._kernel.arithmetic(references, "exact")
        block = arithmetic.allocate(len(rows), len(references))
        arithmetic.blocks(arithmetic.encode(references))(arithmetic.encode(rows), block)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(block[:, : len(references)], dtype)


class Similarity:
    """``domain`` reads examples, and ``raw`` gives their raw values."""

    domain: Domain[Any]
    raw: Any

    def __init__(self, settings: SimilaritySettings) -> None:
        metric, metric_params, kernel, _, degree, coef0 = settings
        self._kernel = None if kernel is None else KernelSettings(kernel, 1.0, degree, coef0)
        given = None if self._kernel is None else make_kernel(self._kernel)
        self.is_decay = given is None or kernel in tuple(_AS_METRICS)
        self.has_gamma = self._kernel is None or self._kernel.reads_gamma
        if given is None or self.is_decay:
            named = (metric, metric_params) if given is None else (_AS_METRICS[kernel], None)
            self.domain = self.raw = space = make_space(*named)
            self.is_definite = space.decay_is_definite
        else:
            products = make_kernel(KernelSettings("linear")) if self.has_gamma else given
            self.domain, self.raw = products, _KernelBlocks(products)
            self.is_definite = bool(given.positive_definite)

    def require_symmetric(self, sample: Any) -> None:
        if isinstance(self.domain, Kernel):
            self.domain.require_symmetric(sample)

    def scale_gamma(self, some: Any, scan: Callable[..., Any]) -> float:
        """Return the gamma that "scale" stands for in an SVM, as ``KernelSettings.resolved``."""
        if self._kernel is None and not isinstance(self.domain, SquaredEuclidean):
            raise ValueError("gamma='scale' needs a kernel, or the default metric. Use 'auto'.")
        settings = (self._kernel or KernelSettings("rbf"))._replace(gamma="scale")
        return float(settings.resolved(some, scan).gamma)

    def has_norm(self, sample: Any, order: Array) -> bool:
        """Tell whether the similarity is declared positive definite, or its matrix looks so."""
        if self.domain.takes != "matrix":
            return self.is_definite
        some = sample.take(order[:_PROBES])
        gram = self.raw.block(some, some)
        gram = gram / (np.abs(gram).max() or 1)
        if self.is_decay:
            # Every exp(-gamma d) is definite just if -d is, among weights that add up to 0.
            gram = gram[0] + gram[:, :1] - gram
        values = np.linalg.eigvalsh(gram)
        return bool(values[0] >= -1e-7 * abs(values[-1]))

    def shaped(self, raw: Array, gamma: float) -> Array:
        """Turn a contiguous array of raw values into similarities, in place."""
        if self.is_decay:
            apply_shape(Exponential(-gamma * LOG2_E), raw.reshape(-1))
        elif self._kernel is not None and self.has_gamma:
            kernel: Any = make_kernel(self._kernel._replace(gamma=gamma))
            apply_shape(kernel.shape, raw.reshape(-1))
        return raw
