"""The predictor that answers with the label of the nearest kept example."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from fewpoints.compiled.jit import Array
from fewpoints.estimators.certificate import Certificate, Evidence
from fewpoints.estimators.training_print import TrainingPrint
from fewpoints.labels import check_labels, check_weights, class_factors, encode_labels
from fewpoints.scans import tiles
from fewpoints.scans.sample import Rows
from fewpoints.scans.workers import Workers
from fewpoints.spaces import METRICS, Examples, Space, make_space, take
from fewpoints.spaces.base import is_table
from fewpoints.spaces.parameters import is_whole


def _fingerprints(space: Space[Any], rows: Examples, kept: Examples) -> list[Array]:
    wanted = (rows, False), (rows, True), (kept, True)
    return [space.identify(examples, kept, coarse) for examples, coarse in wanted]


class NearestRule(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Base of the classifiers that keep some rows. Subclasses choose which."""

    metric: Any
    metric_params: Mapping[str, Any] | None
    class_weight: Any
    random_state: Any
    n_jobs: int | None

    def _choose(self, space: Space[Any], rows: Rows, workers: Workers) -> tuple[Rows, Evidence]:
        """Return the rows to keep, in tag order, and what their bound counts."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Choose the examples to keep.

        Parameters
        ----------
        X : collection of n examples
            Rows, series, point sets, strings or any objects, as the metric requires.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            A row of weight zero is absent. Other weights only settle conflicts
            between equal rows.

        Returns
        -------
        self
        """
        space = make_space(self.metric, self.metric_params)
        collection = space.collect(X)
        if is_table(X):  # Refuses unusable column names now, not after the work.
            validate_data(BaseEstimator(), X, skip_check_array=True)
        examples = space.prepare_sample(collection)
        classes, rows, n_ignored = self._label(examples, y, sample_weight)
        with Workers(self.n_jobs, space.threaded) as workers:
            kept, evidence = self._choose(space, rows, workers)
        evidence = evidence.with_ignored(n_ignored)
        prototypes = take(collection, kept.numbers)
        if space.takes in ("series", "sets") and isinstance(prototypes, list):
            prototypes = [each.copy() for each in prototypes]  # A view would hold all of X.
        references = space.prepare_kept(prototypes, kept.numbers)
        training_print = TrainingPrint.of(*_fingerprints(space, rows.examples, references))

        # Nothing is stored until all has gone well, so a failed fit leaves the model whole.
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._check_columns(space, X, collection, reset=True)
        self.classes_ = classes[np.bincount(rows.labels, minlength=len(classes)) > 0]
        self.support_, self.prototypes_ = kept.numbers, prototypes
        self.prototype_labels_ = classes[kept.labels]
        self._evidence, self._training_print = evidence, training_print
        # The certificate is about this distance, whatever set_params does later.
        self._fitted_metric = self.metric, dict(self.metric_params or {})
        self._searcher = space, references
        return self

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

    def _check_columns(self, space: Space[Any], X: Any, collection: Any, reset: bool) -> None:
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
            if not unchanged or hasattr(self, "feature_names_in_"):
                validate_data(self, collection, reset=reset, skip_check_array=True)

    @cached_property
    def _searcher(self) -> tuple[Space[Any], Examples]:
        """The space and the prepared prototypes, rebuilt after unpickling or loading."""
        self._require_fitted()
        space = make_space(*self._fitted_metric)
        return space, space.prepare_kept(self.prototypes_, self.support_)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted_metric")

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_searcher"}

    def _queries(self, X: Any) -> Examples:
        space, references = self._searcher
        collection = space.collect(X)
        queries: Examples = space.prepare(collection)
        self._check_columns(space, X, collection, reset=False)
        space.check_comparable(queries, references)
        return queries

    def _predict(self, queries: Examples) -> Array:
        space, references = self._searcher
        with Workers(self.n_jobs, space.threaded) as workers:
            return self.prototype_labels_[tiles.nearest_index(space, queries, references, workers)]

    def predict(self, X: Any) -> Array:
        """Return the label of each example's nearest kept example.

        Of equally near ones, the earliest in ``prototypes_`` decides.

        Parameters
        ----------
        X : collection of n examples

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._predict(self._queries(X))

    def kneighbors(self, X: Any, n_neighbors: int = 1, return_distance: bool = True) -> Any:
        """Return each example's nearest kept examples. The first decides ``predict``.

        Parameters
        ----------
        X : collection of n examples
        n_neighbors : int, default=1
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n, n_neighbors)
            Only with ``return_distance``.
        indices : ndarray of shape (n, n_neighbors)
            Positions in ``prototypes_``; ``support_[indices]`` are rows of the training data.
        """
        space, references = self._searcher
        if not (is_whole(n_neighbors) and 1 <= n_neighbors <= len(references)):
            raise ValueError(
                f"n_neighbors must be from 1 to the {len(references)} examples kept, "
                f"not {n_neighbors!r}."
            )
        with Workers(self.n_jobs, space.threaded) as workers:
            found = tiles.nearest(space, self._queries(X), references, int(n_neighbors), workers)
        tiles.refuse_overflow(found.indices[:, -1])
        indices = found.indices.astype(np.intp)
        return (found.distances, indices) if return_distance else indices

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Without this, scikit-learn's checks demand that class weights overrule the
        # labels of distinct rows, which a rule with no training error cannot do.
        tags.classifier_tags.poor_score = True
        if callable(self.metric) or (isinstance(self.metric, str) and self.metric in METRICS):
            space = make_space(self.metric, None)
            tags.input_tags.sparse = space.accepts_sparse
            tags.input_tags.positive_only = space.non_negative_input
            tags.input_tags.pairwise = space.takes == "matrix"
            tags.input_tags.three_d_array = space.takes in ("series", "sets")
            tags.input_tags.string = space.takes in ("strings", "objects")
        return tags
