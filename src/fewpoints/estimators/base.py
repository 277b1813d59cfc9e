"""What every classifier shares: labels, weights and certificates."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from fewpoints.compiled.jit import Array
from fewpoints.estimators.certificate import Certificate, ClassCertificate, Evidence
from fewpoints.estimators.kept_rows import KeptRows, Training
from fewpoints.estimators.training_print import TrainingPrint
from fewpoints.labels import check_labels, check_weights, class_factors, encode_labels
from fewpoints.scans.sample import Rows, draw_tags
from fewpoints.spaces import Examples
from fewpoints.spaces.base import Domain


def require_two_classes(n_present: int, n_given: int) -> None:
    """Raise unless there are classes to separate."""
    if n_given < 2:
        raise ValueError("The number of classes has to be greater than one; got 1 class.")
    if n_present < 2:
        raise ValueError(
            "Invalid input - all samples with positive weights belong to the same class. "
            "A margin lies between two."
        )


def _fingerprints(space: Domain[Any], rows: Examples, kept: Examples) -> list[Array]:
    wanted = (rows, False), (rows, True), (kept, True)
    return [space.identify(examples, kept, coarse) for examples, coarse in wanted]


class KeptRowsClassifier(ClassifierMixin, KeptRows):  # type: ignore[misc]
    """Base of the classifiers that keep some training rows, and compare queries with those."""

    class_weight: Any
    random_state: Any
    n_jobs: int | None
    classes_: Array
    _training_print: TrainingPrint
    _evidence: Evidence | None

    def _predict(self, queries: Examples) -> Array:
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """Return each example's class.

        Parameters
        ----------
        X : collection of n examples

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._predict(self._queries(X))

    def _label(
        self, examples: Examples, y: Any, sample_weight: Any
    ) -> tuple[Array, Rows, Counter[Any]]:
        """Return the classes, the tagged rows, and the sizes of classes of weight zero."""
        classes, codes = encode_labels(y, len(examples))
        weights = check_weights(sample_weight, len(examples))
        is_given = weights > 0
        with np.errstate(over="ignore", invalid="ignore"):
            weights *= class_factors(self.class_weight, classes, codes, weights)[codes]
            if not np.isfinite(weights.sum()):
                raise ValueError("The weights are too large to add up. Scale them down.")
        ignored = Counter(classes[codes[is_given & (weights == 0)]].tolist())
        present = np.flatnonzero(weights)
        if not len(present):
            raise ValueError("Every row has a weight of zero, so there is nothing to fit.")
        if len(present) < len(examples):
            examples, codes, weights = examples.take(present), codes[present], weights[present]
        tags = draw_tags(len(present), check_random_state(self.random_state))
        return classes, Rows(examples, codes, tags, weights, present), ignored

    def _two_or_more(self, classes: Array, rows: Rows) -> tuple[Array, Rows]:
        """Return the classes that have rows, and the rows with those as their codes."""
        has_rows = np.bincount(rows.labels, minlength=len(classes)) > 0
        require_two_classes(int(has_rows.sum()), len(classes))
        return classes[has_rows], replace(rows, labels=(np.cumsum(has_rows) - 1)[rows.labels])

    def _remembered(self, training: Training, kept: Examples) -> dict[str, Any]:
        fingerprints = _fingerprints(training.space, training.examples, kept)
        return {"_training_print": TrainingPrint.of(*fingerprints)}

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
        return self._gather(X_unseen, y_unseen)[0].certify(confidence, n_settings)

    def class_certificates(
        self,
        X_unseen: Any = None,
        y_unseen: Any = None,
        *,
        confidence: float = 0.95,
        n_settings: int = 1,
    ) -> dict[Any, ClassCertificate]:
        """Return a proven bound on the error rate within each class. All hold together.

        The classes may have been sampled in any proportions. The mean of the bounds is a
        bound on the balanced error rate.

        Parameters
        ----------
        X_unseen, y_unseen, confidence, n_settings
            As in :meth:`certificate`.

        Returns
        -------
        dict from each label to a ClassCertificate
            For ``classes_``, and any further labels of the rows, whose bound is 1.
        """
        evidence, classes = self._gather(X_unseen, y_unseen)
        return evidence.certify_classes(classes, confidence, n_settings)

    def _gather(self, X_unseen: Any, y_unseen: Any) -> tuple[Evidence, list[Any]]:
        """Return the evidence of the unseen rows, or else of the fit, and its classes."""
        self._require_fitted()
        if X_unseen is None and y_unseen is None:
            if self._evidence is None:
                raise ValueError(
                    f"No compression bound covers this {type(self).__name__}. Pass labelled rows "
                    "that it has never seen, as certificate(X_unseen, y_unseen)."
                )
            return self._evidence, self.classes_.tolist()
        if X_unseen is None or y_unseen is None:
            raise ValueError("Pass both X_unseen and y_unseen, or neither.")
        queries = self._queries(X_unseen)
        labels = check_labels(y_unseen, len(queries))
        if isinstance(labels[0], str) != isinstance(self.classes_[0], str):
            raise ValueError(
                f"y_unseen holds labels like {labels[:1].tolist()[0]!r}, but the classes are like "
                f"{self.classes_[:1].tolist()[0]!r}: one is text and the other is not."
            )
        self._refuse_training_rows(queries)
        return Evidence.of_unseen(self.classes_, labels, self._predict(queries))

    def _refuse_training_rows(self, queries: Examples) -> None:
        space, references = self._searcher
        self._training_print.refuse_overlap(*_fingerprints(space, queries, references))
