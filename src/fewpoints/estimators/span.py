"""A margin classifier over the similarities to a few kept examples."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fewpoints.budgets import Budget, path_of
from fewpoints.compiled.jit import Array
from fewpoints.estimators.base import KeptRowsClassifier, require_two_classes
from fewpoints.estimators.kept_rows import Training, declare_input
from fewpoints.estimators.progress import progress_bar
from fewpoints.lazy.queries import lazily
from fewpoints.margins.calibration import probabilities
from fewpoints.margins.span import fit_span
from fewpoints.scans.similarities import map_similarities
from fewpoints.scans.workers import Workers
from fewpoints.spaces import METRICS, Examples
from fewpoints.spaces.base import Domain
from fewpoints.spaces.kernels import KERNELS
from fewpoints.spaces.parameters import is_whole, positive
from fewpoints.spaces.similarity import Similarity, SimilaritySettings


class Explanation(NamedTuple):
    """For each query, the kept examples that weighed most for its answer, the heaviest first.

    Attributes
    ----------
    labels, runners_up : ndarray of shape (n,)
        The answer, and the class with the next highest score.
    indices : ndarray of shape (n, n_examples)
        Positions in ``prototypes_``; ``support_[indices]`` are rows of the training data.
    contributions : ndarray of shape (n, n_examples)
        What each added to the answer's lead over the runner-up.
    """

    labels: Array
    runners_up: Array
    indices: Array
    contributions: Array


def _number_or_none(name: str, value: Any) -> float | None:
    if isinstance(value, str) and value == "auto":
        return None
    try:
        return positive(name, value)
    except ValueError:
        raise ValueError(
            f"{name} must be 'auto' or a finite number above 0, not {value!r}."
        ) from None


class SpanClassifier(KeptRowsClassifier):
    """Keep a few examples, and learn a large-margin rule over the similarities to them.

    The rule is trained on all rows, so it is usually far more accurate than the nearest of
    the same examples. A query costs one distance for each kept example.

    Parameters
    ----------
    n_prototypes : int, float or "auto", default="auto"
        The most rows to keep, over all classes: a count, or a fraction that is rounded down.
        "auto" takes the smallest size that does as well as any on held-out rows, up to a
        tenth of the rows and at most 1,000.
    metric : str or callable, default="sqeuclidean"
        As in :func:`fewpoints.pairwise`. The similarity is ``exp(-gamma * distance)``.
    metric_params : dict, optional
    kernel : str or callable, optional
        As in :class:`fewpoints.SVC`. If given, it is the similarity, in place of the metric.
    gamma : float or "auto", default="auto"
    C : float or "auto", default="auto"
        The price of a squared margin violation. With "auto", each is chosen on held-out rows.
    degree : int, default=3
    coef0 : float, default=0.0
    selection : {"greedy", "random"}, default="greedy"
    class_weight : dict or "balanced", optional
        Multiplies ``sample_weight``. With "balanced", balanced accuracy is optimised.
    cache_size : float, default=1000
        Megabytes for stored distances. Past that, the fit works on a sample of the rows.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        The number of threads: by default all cores, or one for a Python function.
        It never changes the result.
    verbose : int, default=0
        Show a progress bar on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_kept,)
        The kept rows' indices in the training data.
    prototypes_ : array, CSR matrix or list of n_kept examples
        Those rows.
    prototype_labels_ : ndarray of shape (n_kept,)
    dual_coef_ : ndarray of shape (n_classes, n_kept)
        Each class's weights for the similarities.
    intercept_ : ndarray of shape (n_classes,)
    gamma_, C_ : float
        The values that were used.
    path_ : dict of ndarray
        "size" and "accuracy": each size tried, and how it did on held-out rows.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = SpanClassifier(40, random_state=0).fit(X[::2], y[::2])
    >>> len(model.prototypes_), model.score(X[1::2], y[1::2]) > 0.95
    (40, True)
    """

    _settings: SimilaritySettings
    dual_coef_: Array
    intercept_: Array
    _sharpness: float

    def __init__(
        self,
        n_prototypes: Any = "auto",
        *,
        metric: Any = "sqeuclidean",
        metric_params: Mapping[str, Any] | None = None,
        kernel: Any = None,
        gamma: Any = "auto",
        C: Any = "auto",
        degree: int = 3,
        coef0: float = 0.0,
        selection: str = "greedy",
        class_weight: Any = None,
        cache_size: float = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.metric = metric
        self.metric_params = metric_params
        self.kernel = kernel
        self.gamma = gamma
        self.C = C
        self.degree = degree
        self.coef0 = coef0
        self.selection = selection
        self.class_weight = class_weight
        self.cache_size = cache_size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _given_settings(self) -> SimilaritySettings:
        keywords = (
            dict(self.metric_params)
            if isinstance(self.metric_params, Mapping)
            else self.metric_params
        )
        return SimilaritySettings(
            self.metric, keywords, self.kernel, self.gamma, self.degree, self.coef0
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Choose the examples to keep, and the rule.

        Parameters
        ----------
        X : collection of n examples
            Rows, series, point sets, strings or any objects, as the metric or kernel requires.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Multiplies ``C``. A row of weight zero is absent.

        Returns
        -------
        self
        """
        if self.selection not in ("greedy", "random"):
            raise ValueError(f"selection must be 'greedy' or 'random', not {self.selection!r}.")
        if self.kernel is not None and (self.metric != "sqeuclidean" or self.metric_params):
            raise ValueError("Give either a metric or a kernel, not both.")
        n_bytes = positive("cache_size", self.cache_size) * 1e6
        similarity = Similarity(self._given_settings())
        with self._labelled(similarity.domain, X, y, sample_weight) as data:
            require_two_classes(len(data.classes), data.n_classes_given)
            self._fit(data.training, data.classes, similarity, n_bytes)
        return self

    def _fit(
        self, training: Training, classes: Array, similarity: Similarity, n_bytes: float
    ) -> None:
        sample = training.sample
        some = sample.some_examples()
        similarity.require_symmetric(some)
        if isinstance(self.gamma, str) and self.gamma == "scale":
            gamma: float | None = similarity.scale_gamma(some, sample.over_examples)
        else:
            gamma = _number_or_none("gamma", self.gamma)
        given = (gamma, _number_or_none("C", self.C))
        is_greedy = self.selection == "greedy"
        budget = Budget.of(self.n_prototypes, len(sample), len(classes), n_bytes)
        with progress_bar(self.verbose, f"Fitting {len(sample):,} rows", 1) as show:
            found = fit_span(
                sample, similarity, budget, given, is_greedy, lambda share: show(0, share)
            )
            show(0, 1)
        gamma = found.setting.gamma / found.unit
        self._adopt(
            training,
            found.kept.numbers,
            classes_=classes,
            prototype_labels_=classes[found.kept.labels],
            dual_coef_=found.coefficients / (1 if similarity.has_gamma else found.unit),
            intercept_=found.intercepts,
            gamma_=gamma if similarity.has_gamma else 1.0,
            C_=found.setting.C,
            path_=path_of(found.trials),
            _sharpness=found.sharpness,
            _settings=self._given_settings()._replace(gamma=gamma),
            _evidence=None,
        )
        self._similarity = similarity

    @cached_property
    def _similarity(self) -> Similarity:
        return Similarity(self._settings)

    def _fitted_space(self) -> Domain[Any]:
        return self._similarity.domain

    def _map(self, queries: Examples, digest: Any) -> list[Any]:
        space, kept = self._searcher
        with Workers(self.n_jobs, space.threaded) as workers:
            return map_similarities(
                self._similarity, self._settings.gamma, queries, kept, digest, workers
            )

    def _scores_of(self, similarities: Array) -> Array:
        return similarities @ self.dual_coef_.T + self.intercept_  # type: ignore[no-any-return]

    def _scores(self, queries: Examples) -> Array:
        return np.concatenate(self._map(queries, self._scores_of))

    def _predict(self, queries: Examples) -> Array:
        return self.classes_[self._scores(queries).argmax(axis=1)]  # type: ignore[no-any-return]

    @lazily
    def decision_function(self, X: Any) -> Array:
        """Return each class's score. A lead of 1 is the margin.

        Parameters
        ----------
        X : collection of n examples

        Returns
        -------
        ndarray of shape (n, n_classes), or (n,) with two classes
            With two classes, the second's lead.
        """
        scores = self._scores(self._queries(X))
        return scores if len(self.classes_) > 2 else scores[:, 1] - scores[:, 0]

    @lazily
    def predict_proba(self, X: Any) -> Array:
        """Return probabilities, calibrated on held-out rows. The highest is ``predict``'s.

        Parameters
        ----------
        X : collection of n examples

        Returns
        -------
        ndarray of shape (n, n_classes)
        """
        return probabilities(self._scores(self._queries(X)), self._sharpness)

    def explain(self, X: Any, n_examples: int = 3) -> Explanation:
        """Return the kept examples that weighed most in each answer.

        An example's contribution is its similarity to the query, times its weight for the
        answer less its weight for the runner-up. With the intercepts, all contributions add
        up to the answer's lead.

        Parameters
        ----------
        X : collection of n examples
        n_examples : int, default=3
            Or all that are kept, if those are fewer.

        Returns
        -------
        Explanation
        """
        if not (is_whole(n_examples) and n_examples > 0):
            raise ValueError(f"n_examples must be a whole number above 0, not {n_examples!r}.")

        def heaviest(similarities: Array) -> Explanation:
            best, second = np.argsort(-self._scores_of(similarities), 1, kind="stable")[:, :2].T
            shares = similarities * (self.dual_coef_[best] - self.dual_coef_[second])
            indices = np.argsort(-shares, axis=1, kind="stable")[:, :n_examples].copy()
            answers = self.classes_[best], self.classes_[second]
            return Explanation(*answers, indices, np.take_along_axis(shares, indices, 1))

        parts = self._map(self._queries(X), heaviest)
        return Explanation(*map(np.concatenate, zip(*parts, strict=True)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        name, known = (self.metric, METRICS) if self.kernel is None else (self.kernel, KERNELS)
        if callable(name) or (isinstance(name, str) and name in known):
            settings = SimilaritySettings(self.metric, None, self.kernel, 1.0, 3, 0.0)
            declare_input(tags, Similarity(settings).domain)
        return tags
