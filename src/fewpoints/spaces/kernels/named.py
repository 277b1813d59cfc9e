"""The kernels between dense or CSR rows."""

from abc import abstractmethod
from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.spaces.euclidean import SquaredEuclidean
from fewpoints.spaces.front_runner import median_row
from fewpoints.spaces.kernels import formulas
from fewpoints.spaces.kernels.base import Arithmetic, Blockwise, Kernel, Precision
from fewpoints.spaces.kernels.collapsing import Collapsing
from fewpoints.spaces.kernels.dense import Expanded, Rounded, Tiled
from fewpoints.spaces.kernels.indexed import Indexed, squared_norms
from fewpoints.spaces.kernels.tiles import apply_shape
from fewpoints.spaces.minkowski import manhattan
from fewpoints.spaces.vectors import Dense, Sparse, VectorDomain, Vectors

_EPSILON = float(np.finfo(np.float64).eps)
# Up to this many columns, the sum over them is not most of the cost of a value.
_NARROW = 48
# Error bounds allow for CSR rows of this many non-zeros. Longer ones count as larger.
_USUAL_TERMS = 256


class _Shaped(Blockwise):
    """A block of distances between CSR rows, free of cancellation, and then their shape."""

    def __init__(self, totals: Any, shape: Any) -> None:
        super().__init__(totals)
        self._shape = shape

    def encode(self, examples: Vectors) -> Sparse:
        return examples.to_sparse()

    def _block(self, rows: Sparse, references: Sparse) -> Array:
        block = super()._block(rows, references)
        apply_shape(self._shape, block.reshape(-1))
        return block


class VectorKernel(VectorDomain, Kernel[Vectors]):
    """A shape applied to a sum over columns."""

    shape: Any

    @abstractmethod
    def _dense_arithmetic(self, sample: Vectors, precision: Precision) -> Arithmetic: ...

    @abstractmethod
    def _sparse_arithmetic(self, sample: Sparse, precision: Precision) -> Arithmetic: ...

    def arithmetic(self, sample: Vectors, precision: Precision) -> Arithmetic:
        if _is_narrow_or_dense(sample) or (precision != "exact" and _is_better_dense(sample)):
            arithmetic = self._dense_arithmetic(sample, precision)
            arithmetic.is_costly = sample.n_columns > _NARROW
            return arithmetic
        assert isinstance(sample, Sparse)
        return self._sparse_arithmetic(sample, precision)

    def lengths(self, examples: Vectors) -> Array:
        if isinstance(examples, Dense):
            return super().lengths(examples)
        return super().lengths(examples) * np.maximum(examples.lengths / _USUAL_TERMS, 1)  # type: ignore[no-any-return]


def _is_narrow_or_dense(examples: Vectors) -> bool:
    """Tell whether rows are, or are as good as, dense whatever their values."""
    return isinstance(examples, Dense) or examples.n_columns <= 128


def _is_better_dense(sample: Any) -> bool:
    """Tell whether tiles would be faster, at little cost in memory."""
    cells = len(sample) * sample.n_columns
    stored = int(sample.lengths.sum())
    return bool(cells <= 4 * stored or cells <= min(2**22, 100 * len(sample) + 4 * stored))


def _some_rows(sample: Vectors) -> Dense:
    return sample.take(slice(None, None, len(sample) // 31 + 1)).to_dense()


def _n_terms(examples: Vectors) -> int:
    return examples.n_columns if _is_narrow_or_dense(examples) else 2 * _USUAL_TERMS


class Laplacian(VectorKernel):
    """``exp(-gamma sum |a - b|)``."""

    positive_definite = True
    terms: Any = formulas.AbsoluteDifferences()

    def __init__(self, gamma: float) -> None:
        self.gamma = gamma
        self.shape = formulas.Exponential(-gamma * formulas.LOG2_E)

    def _allows_single(self, precision: Precision) -> bool:
        return precision == "single" and 1e-15 < self.gamma < 1e15

    def _dense_arithmetic(self, sample: Vectors, precision: Precision) -> Arithmetic:
        if self._allows_single(precision):
            return Rounded(self.terms, self.shape, median_row(_some_rows(sample)))
        return Tiled(self.terms, self.shape, np.float64)

    def _sparse_arithmetic(self, sample: Sparse, precision: Precision) -> Arithmetic:
        return _Shaped(manhattan(), self.shape)

    def diagonal(self, examples: Vectors) -> Array:
        return np.ones(len(examples))

    def rounding(self, examples: Vectors) -> float:
        return (_n_terms(examples) + 16) * (1 if _is_narrow_or_dense(examples) else 128) * _EPSILON

    def lengths(self, examples: Vectors) -> Array:
        if isinstance(examples, Dense) or _is_narrow_or_dense(examples):
            return super().lengths(examples)
        # Distances between CSR rows cancel by their size, and by at most twelve bits.
        with np.errstate(over="ignore"):
            sizes = self.gamma * abs(examples.to_csr()).power(self.terms.degree).sum(axis=1)
        return super().lengths(examples) * np.sqrt(1 + np.fmin(sizes, 2**12))  # type: ignore[no-any-return]


class RadialBasis(Laplacian):
    """``exp(-gamma sum (a - b)^2)``."""

    terms = formulas.SquaredDifferences()

    def _sparse_arithmetic(self, sample: Sparse, precision: Precision) -> Arithmetic:
        if precision != "exact" and self.gamma * squared_norms(sample.runs).max() < 1e5:
            return Indexed(self.shape, sample, of_distances=True, is_exact=False)
        return _Shaped(SquaredEuclidean(), self.shape)

    def _dense_arithmetic(self, sample: Vectors, precision: Precision) -> Arithmetic:
        if self._allows_single(precision) and sample.n_columns > _NARROW:
            some = _some_rows(sample)
            expanded = Expanded(self.shape, np.float32, median_row(some))
            # Products cancel where rows lie many kernel widths from the centre.
            if np.median(expanded.errors(expanded.encode(some))) < 2e-6:
                return expanded
        if precision == "double" and sample.n_columns > _NARROW and isinstance(sample, Dense):
            expanded = Expanded(self.shape, np.float64, median_row(_some_rows(sample)))
            # Nothing checks float64 values again, so no row at all may lie far out.
            if expanded.errors(expanded.encode(sample)).max() < 1e-13:
                return expanded
        return super()._dense_arithmetic(sample, precision)


class _OfProducts(VectorKernel):
    def _sparse_arithmetic(self, sample: Sparse, precision: Precision) -> Arithmetic:
        return Indexed(self.shape, sample, of_distances=False, is_exact=precision == "exact")

    def _dense_arithmetic(self, sample: Vectors, precision: Precision) -> Arithmetic:
        single = precision == "single" and self.positive_definite and self._suits_single(sample)
        return Tiled(formulas.Products(), self.shape, np.float32 if single else np.float64)

    def _suits_single(self, sample: Vectors) -> bool:
        """Tell whether the values are far inside float32's range, and of like size."""
        sizes = self.diagonal(sample)
        typical, largest = float(np.median(sizes)), float(sizes.max())
        in_range = 1e-15 < self.shape.gamma < 1e15 and 1e-10 < typical and largest < 1e10
        return in_range and largest < 1e4 * typical

    def diagonal(self, examples: Vectors) -> Array:
        if isinstance(examples, Dense):
            totals: Array = np.einsum(
                "ij,ij->i", examples.values, examples.values, dtype=np.float64
            )
        else:
            totals = squared_norms(examples.runs)
        apply_shape(self.shape, totals)
        return totals


class Polynomial(_OfProducts):
    """``(gamma a.b + coef0) ^ degree``."""

    def __init__(self, gamma: float, coef0: float, degree: int) -> None:
        self.shape = formulas.Power(gamma, coef0, degree)
        self.positive_definite = coef0 >= 0

    def rounding(self, examples: Vectors) -> float:
        return float((_n_terms(examples) + 4) * max(self.shape.degree, 1) * _EPSILON)


class Sigmoid(_OfProducts):
    """``tanh(gamma a.b + coef0)``."""

    positive_definite = False

    def __init__(self, gamma: float, coef0: float) -> None:
        self.shape = formulas.Tanh(gamma, coef0)


class Linear(Polynomial):
    """``a.b``."""

    def __init__(self) -> None:
        super().__init__(1.0, 0.0, 1)

    def arithmetic(self, sample: Vectors, precision: Precision) -> Arithmetic:
        return Collapsing(super().arithmetic(sample, "exact" if precision == "exact" else "double"))

    def centred(self, examples: Vectors, anchors: Vectors) -> tuple[Vectors, Array | None]:
        if not _is_narrow_or_dense(examples):
            return examples, None
        dense = examples.to_dense()
        some = dense if anchors is examples else _some_rows(anchors)
        centre = median_row(some).astype(np.float64)
        return Dense(dense.values - centre), centre
