"""What every classifier shares: reading examples, keeping some, and certificates."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from fewpoints.compiled.jit import Array
from fewpoints.estimators.certificate import Certificate, Evidence
from fewpoints.estimators.training_print import TrainingPrint
from fewpoints.labels import check_labels, check_weights, class_factors, encode_labels
from fewpoints.scans.sample import Rows
from fewpoints.spaces import Examples, take
from fewpoints.spaces.base import Domain, is_table

# Rebuilt on demand, so never pickled.
_CACHES = "_searcher", "_decisions"


class Training(NamedTuple):
    """The data of one fit: as given, as collected, and the rows that are present, prepared."""

    space: Domain[Any]
    X: Any
    collection: Any
    examples: Examples


def declare_input(tags: Any, space: Domain[Any]) -> None:
    """Tell scikit-learn what kind of X a distance or a kernel takes."""
    tags.input_tags.sparse = space.accepts_sparse
    tags.input_tags.positive_only = space.non_negative_input
    tags.input_tags.pairwise = space.takes == "matrix"
    tags.input_tags.three_d_array = space.takes in ("series", "sets")
    tags.input_tags.string = space.takes in ("strings", "objects")


def _fingerprints(space: Domain[Any], rows: Examples, kept: Examples) -> list[Array]:
    wanted = (rows, False), (rows, True), (kept, True)
    return [space.identify(examples, kept, coarse) for examples, coarse in wanted]


class KeptRowsClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Base of the classifiers that keep some training rows, and compare queries with those."""

    class_weight: Any
    random_state: Any
    n_jobs: int | None
    classes_: Array
    # The distance or kernel as fitted, whatever set_params does later.
    _settings: Any
    _evidence: Evidence | None

    def _fitted_space(self) -> Any:
        """Build the distance or kernel from ``_settings``."""
        raise NotImplementedError

    def _predict(self, queries: Examples) -> Array:
        raise NotImplementedError

    def _read(self, space: Domain[Any], X: Any) -> tuple[Any, Any]:
        """Return the training data collected, and prepared."""
        collection = space.collect(X)
        if is_table(X):  # Refuses unusable column names now, not after the work.
            validate_data(BaseEstimator(), X, skip_check_array=True)
        return collection, space.prepare_sample(collection)

    def _label(self, examples: Examples, y: Any, sample_weight: Any) -> tuple[Array, Rows, int]:
        """Return the classes, the tagged rows, and how many a class weight of zero left out."""
        classes, codes = encode_labels(y, len(examples))
        weights = check_weights(sample_weight, len(examples))
        n_given = np.count_nonzero(weights)
        weights *= class_factors(self.class_weight, classes, codes, weights)[codes]
        present = np.flatnonzero(weights)
        if not len(present):
            raise ValueError("Every row has a weight of zero, so there is nothing to fit.")
        if len(present) < len(examples):
            examples, codes, weights = examples.take(present), codes[present], weights[present]
        tags = check_random_state(self.random_state).permutation(len(present))
        return classes, Rows(examples, codes, tags, weights, present), int(n_given) - len(present)

    def _adopt(self, training: Training, support: Array, **fitted: Any) -> None:
        """Become the model that keeps those rows, with the given attributes."""
        space, X, collection, examples = training
        prototypes = take(collection, support)
        if space.takes in ("series", "sets") and isinstance(prototypes, list):
            prototypes = [each.copy() for each in prototypes]  # A view would hold all of X.
        references = space.prepare_kept(prototypes, support)
        training_print = TrainingPrint.of(*_fingerprints(space, examples, references))

        # Nothing is stored until all has gone well, so a failed fit leaves the model whole.
        for name in [name for name in vars(self) if name.endswith("_") or name in _CACHES]:
            delattr(self, name)
        self._check_columns(space, X, collection, reset=True)
        self.support_, self.prototypes_ = support, prototypes
        self._training_print, self._searcher = training_print, (space, references)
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

    def certificate(
        self,
        X_unseen: Any = None,
        y_unseen: Any = None,
        *,
        confidence: float = 0.95,
        n_settings: int = 1,
    ) -> Certificate:
        """Return a proven bound on this model's error rate.

        Rows must be independent draws from the source of future queries. Without
        unseen rows, nothing upstream (a scaler, a tuned parameter) may have been
        fitted on the training rows.

        Parameters
        ----------
        X_unseen, y_unseen : optional
            Labelled rows that played no part in making the model. With them the bound
            is the exact binomial one; without, a compression bound.
        confidence : float, default=0.95
        n_settings : int, default=1
            The number of models, fixed beforehand, among which this one was chosen.

        Returns
        -------
        Certificate
        """
        space, references = self._searcher
        if X_unseen is None and y_unseen is None:
            if self._evidence is None:
                raise ValueError(
                    f"No compression bound covers this {type(self).__name__}. Pass labelled rows "
                    "that it has never seen, as certificate(X_unseen, y_unseen)."
                )
            return self._evidence.certify(confidence, n_settings, len(references))
        if X_unseen is None or y_unseen is None:
            raise ValueError("Pass both X_unseen and y_unseen, or neither.")
        queries = self._queries(X_unseen)
        labels = check_labels(y_unseen, len(queries))
        if isinstance(labels[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(
                f"y_unseen holds labels like {labels[:1].tolist()[0]!r}, but the classes are like "
                f"{self.classes_[:1].tolist()[0]!r}: one is text and the other is not."
            )
        self._training_print.refuse_overlap(*_fingerprints(space, queries, references))
        errors = int(np.count_nonzero(self._predict(queries) != labels))
        return Evidence("holdout", len(queries), 0, errors).certify(confidence, n_settings)
