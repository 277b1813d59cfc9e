"""What every estimator shares that reads examples, keeps some, and compares queries with those."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from fewpoints.compiled.jit import Array
from fewpoints.lazy.sample import ShardedSample
from fewpoints.scans.sample import Sample
from fewpoints.spaces import Examples, take
from fewpoints.spaces.base import Domain
from fewpoints.spaces.containers import is_table
from fewpoints.spaces.kernels import KERNELS, KernelSettings, make_kernel

# Rebuilt on demand, so never pickled.
_CACHES = "_searcher", "_decisions", "_similarity", "_evaluator"


class Training(NamedTuple):
    """The data of one fit."""

    space: Domain[Any]
    # As given, and as collected: all of it, or if it is lazy just its first row.
    X: Any
    collection: Any
    # The rows that are present.
    sample: Sample

    def originals(self, numbers: Array) -> Any:
        """Return some rows as they were collected."""
        if isinstance(self.sample, ShardedSample):
            return self.sample.originals(numbers)
        return take(self.collection, numbers)


def declare_input(tags: Any, space: Domain[Any]) -> None:
    """Tell scikit-learn what kind of X a distance or a kernel takes."""
    tags.input_tags.sparse = space.accepts_sparse
    tags.input_tags.positive_only = space.non_negative_input
    tags.input_tags.pairwise = space.takes == "matrix"
    tags.input_tags.three_d_array = space.takes in ("series", "sets")
    tags.input_tags.string = space.takes in ("strings", "objects")


def declare_kernel(tags: Any, kernel: Any) -> None:
    """Do that for a kernel as the user gave it, unless it is no kernel."""
    if callable(kernel) or (isinstance(kernel, str) and kernel in KERNELS):
        declare_input(tags, make_kernel(KernelSettings(kernel)))


class KeptRows(BaseEstimator):  # type: ignore[misc]
    """Base of the estimators that keep some training rows."""

    # The distance or kernel as fitted, whatever set_params does later.
    _settings: Any

    def _fitted_space(self) -> Any:
        """Build the distance or kernel from ``_settings``."""
        raise NotImplementedError

    def _remembered(self, training: Training, kept: Examples) -> dict[str, Any]:
        """Return attributes that depend on the training rows and the kept ones together."""
        return {}

    def _read(self, space: Domain[Any], X: Any) -> tuple[Any, Any]:
        """Return the training data collected, and prepared."""
        collection = space.collect(X)
        if is_table(X):  # Refuses unusable column names now, not after the work.
            validate_data(BaseEstimator(), X, skip_check_array=True)
        return collection, space.prepare_sample(collection)

    def _adopt(self, training: Training, support: Array, **fitted: Any) -> None:
        """Become the model that keeps those rows, with the given attributes."""
        space, X, collection, _ = training
        prototypes = training.originals(support)
        if space.takes in ("series", "sets") and isinstance(prototypes, list):
            prototypes = [each.copy() for each in prototypes]  # A view would hold all of X.
        references = space.prepare_kept(prototypes, support)
        fitted |= self._remembered(training, references)

        # Nothing is stored until all has gone well, so a failed fit leaves the model whole.
        for name in [name for name in vars(self) if name.endswith("_") or name in _CACHES]:
            delattr(self, name)
        self._check_columns(space, X, collection, reset=True)
        self.support_, self.prototypes_ = support, prototypes
        self._searcher = space, references
        for name, value in fitted.items():
            setattr(self, name, value)

    def _check_columns(self, space: Domain[Any], X: Any, collection: Any, reset: bool) -> None:
        """Record or check the number and names of the columns, where there are columns."""
        if is_table(X) and space.takes != "strings":
            validate_data(self, X, reset=reset, skip_check_array=True)
        elif space.takes == "matrix":
            if reset:
                self.n_features_in_ = collection.shape[1]
            elif isinstance(collection, np.ndarray) and collection.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {collection.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input: one for each training row. To pass "
                    "only the kept rows' columns, wrap them in fewpoints.kept_columns()."
                )
        elif space.takes == "vectors":
            unchanged = getattr(self, "n_features_in_", None) == collection.shape[1]
            if reset:
                self.n_features_in_ = collection.shape[1]
            elif not unchanged or hasattr(self, "feature_names_in_"):
                validate_data(self, collection, reset=reset, skip_check_array=True)

    @cached_property
    def _searcher(self) -> tuple[Any, Any]:
        """The space and the prepared prototypes."""
        self._require_fitted()
        space = self._fitted_space()
        return space, space.prepare_kept(self.prototypes_, self.support_)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_settings")

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key not in _CACHES}

    def _queries(self, X: Any) -> Examples:
        space, references = self._searcher
        collection = space.collect(X)
        queries: Examples = space.prepare(collection)
        self._check_columns(space, X, collection, reset=False)
        space.check_comparable(queries, references)
        return queries
