"""A classifier together with the preprocessing of a table."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from fewpoints.compiled.jit import Array
from fewpoints.estimators.base import KeptRowsClassifier
from fewpoints.estimators.certificate import Evidence
from fewpoints.estimators.certified import Certified
from fewpoints.estimators.outcomes import outcomes_of
from fewpoints.estimators.span import SpanClassifier
from fewpoints.estimators.table_cells import as_cells, as_floats, as_matrix_if_plain
from fewpoints.estimators.table_encoder import Parsed, TableEncoder, text_columns
from fewpoints.labels import check_weights, require_weight
from fewpoints.lazy import partitions
from fewpoints.lazy.partitions import Partitions
from fewpoints.lazy.picking import random_rows, rising_rows
from fewpoints.lazy.queries import lazily
from fewpoints.spaces import joined
from fewpoints.spaces.containers import NO_ROWS, is_lazy, is_table
from fewpoints.spaces.parameters import flag, is_whole

_MOST_SAMPLED = 100_000
_READ_TWICE = "TableClassifier reads X several times, but the order of its rows is not fixed."
_SHARED = "classes_", "support_", "prototype_labels_", "suspects_", "path_", "margin_"


def _passed_on(name: str, is_by_row: bool = True) -> Any:
    """Return a method that encodes X, and calls the classifier's method of that name."""

    def method(self: "TableClassifier", X: Any, *arguments: Any, **options: Any) -> Any:
        encoded = self.encode(X)
        return getattr(self.estimator_, name)(encoded, *arguments, **options)

    def exists(self: "TableClassifier") -> bool:
        return hasattr(getattr(self, "estimator_", None) or self._classifier(), name)

    method.__name__, method.__doc__ = name, f"Encode X, and call the classifier's ``{name}``."
    return available_if(exists)(lazily(method) if is_by_row else method)


class TableClassifier(Certified, BaseEstimator):  # type: ignore[misc]
    """Fill gaps, standardise numbers and encode categories, and then classify.

    A missing number becomes its column's median. Each of a column's 200 commonest categories
    gets a 0/1 column, and any other value has none set. A missing category is one of its own if
    the training rows have such gaps, and otherwise the commonest.

    Parameters
    ----------
    estimator : a classifier of this package, optional
        By default, ``SpanClassifier(random_state=0)``.
    scale : bool, default=True
        Give each numeric column mean 0 and variance 1.
    categorical : list of names or positions, optional
        Columns of numbers that are categories. Columns of text or flags always are.

    Attributes
    ----------
    estimator_ : the classifier, fitted on the encoded rows
    prototypes_ : ndarray of shape (n_kept, n_features)
        The kept rows as they were given.
    classes_, support_, prototype_labels_, suspects_, path_, margin_
        The classifier's, where it has them.

    Examples
    --------
    >>> X = [[150.0, "red"], [None, "red"], [3000.0, "green"], [2800.0, "Green"]]
    >>> model = TableClassifier().fit(X, ["apple", "apple", "melon", "melon"])
    >>> model.predict([[2500.0, "green"], [None, "RED"]]).tolist()
    ['melon', 'apple']
    """

    _encoder: TableEncoder

    def __init__(
        self, estimator: Any = None, *, scale: bool = True, categorical: Sequence[Any] | None = None
    ) -> None:
        self.estimator = estimator
        self.scale = scale
        self.categorical = categorical

    def _classifier(self) -> Any:
        return SpanClassifier(random_state=0) if self.estimator is None else self.estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Learn the encoding from the rows of positive weight, and fit the classifier."""
        if not isinstance(self._classifier(), KeptRowsClassifier):
            raise TypeError(f"estimator must be a classifier of fewpoints, not {self.estimator!r}.")
        fitting = self._fit_lazily if is_lazy(X) else self._fit_whole
        columns, encoder, estimator, kept = fitting(X, y, sample_weight, flag("scale", self.scale))
        # The encoding has read the same rows, so no compression bound covers the model.
        estimator._evidence = None
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(vars(columns), estimator_=estimator, _encoder=encoder)
        self.prototypes_ = _as_array(kept) if isinstance(kept, pl.DataFrame) else kept
        return self

    def _fit_whole(self, X: Any, y: Any, sample_weight: Any, scale: bool) -> tuple[Any, ...]:
        cells = as_cells(X)
        columns = _columns_of(X)
        require_weight(weights := check_weights(sample_weight, len(cells)))
        is_text = text_columns(cells, self._places(columns))
        table = Parsed.of(cells, is_text)
        present = table if weights.all() else Parsed.of(cells[np.flatnonzero(weights)], is_text)
        encoder = TableEncoder.of(present, scale)
        encoded = encoder.transform(table)
        del table, present  # The classifier's fit is the peak of memory.
        estimator = clone(self._classifier()).fit(encoded, y, sample_weight)
        return columns, encoder, estimator, cells[estimator.support_]

    def _fit_lazily(self, X: Any, y: Any, sample_weight: Any, scale: bool) -> tuple[Any, ...]:
        """Learn the encoding from a random sample, and encode each partition as it is read."""
        delayed = partitions.require_dask().delayed
        sizes = partitions.sizes_of(X)
        filled = list(compress(partitions.in_step(X, y, sample_weight), sizes))
        if not filled:
            raise ValueError(NO_ROWS)
        parts, labels, weights = map(list, zip(*filled, strict=True))
        sizes = list(filter(None, sizes))
        if partitions.shuffles(parts):
            raise partitions.unsteady(_READ_TWICE)
        (columns,) = partitions.compute([delayed(_columns_of)(parts[0])])
        rows = joined(random_rows(as_cells, parts, weights, sizes, _MOST_SAMPLED))
        require_weight(np.ones(len(rows)))
        is_text = text_columns(rows, self._places(columns))
        encoder = TableEncoder.of(Parsed.of(rows, is_text), scale)

        def encode(part: Any) -> Array:
            return encoder.transform(Parsed.of(as_cells(part), is_text))

        encoded = list(map(delayed(encode), parts))
        estimator = clone(self._classifier()).fit(*map(Partitions, (encoded, labels, weights)))
        order = estimator.support_.argsort()
        rising = joined(rising_rows(as_cells, parts, sizes, estimator.support_[order]))
        kept = rising[order.argsort()]
        if not np.allclose(encode(kept), estimator.prototypes_, atol=1e-5):
            raise partitions.unsteady(_READ_TWICE)
        return columns, encoder, estimator, kept

    def _places(self, columns: Any) -> list[int]:
        if self.categorical is None:
            return []
        wanted = [self.categorical] if isinstance(self.categorical, str) else self.categorical
        names = getattr(columns, "feature_names_in_", ())
        by_name = {name: place for place, name in enumerate(names)}
        places: list[Any] = [
            by_name.get(each, each) if isinstance(each, str) else each for each in wanted
        ]
        for place in places:
            if not (is_whole(place) and 0 <= place < columns.n_features_in_):
                raise ValueError(f"categorical names {place!r}, which is no column of X.")
        return places

    def encode(self, X: Any) -> Array:
        """Return the rows as the classifier sees them. Named columns may come in any order."""
        table = self._parsed(X)
        return self._encoder.transform(table)

    def irregular(self, X: Any) -> tuple[Array, Array]:
        """Count for each column the values that are missing, and those of no known category."""
        table = self._parsed(X)
        return self._encoder.irregular(table)

    def _parsed(self, X: Any) -> Parsed:
        if "estimator_" not in vars(self):
            raise NotFittedError("This TableClassifier is not fitted yet: call fit first.")
        if is_table(X) and hasattr(self, "feature_names_in_"):
            X = _by_name(X, self.feature_names_in_.tolist())
        cells = as_cells(X if self._encoder.categories else as_matrix_if_plain(X))
        if cells.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {cells.shape[1]} features, but TableClassifier is expecting "
                f"{self.n_features_in_} features as input."
            )
        return Parsed.of(cells, self._encoder.is_text)

    predict = _passed_on("predict")
    predict_proba = _passed_on("predict_proba")
    decision_function = _passed_on("decision_function")
    kneighbors = _passed_on("kneighbors", is_by_row=False)
    explain = _passed_on("explain", is_by_row=False)

    def _outcomes(self, X: Any, y: Any) -> Any:
        encoded = self.encode(X)
        return self.estimator_._outcomes(encoded, y)

    def _gather(self, X_unseen: Any, y_unseen: Any) -> tuple[Evidence, list[Any]]:
        if X_unseen is None:
            raise ValueError(
                "No compression bound covers a model whose preprocessing was fitted on the same "
                "rows. Pass labelled rows that it has never seen, as certificate(X_unseen, "
                "y_unseen)."
            )
        outcomes = outcomes_of(self, X_unseen, y_unseen)
        return self.estimator_._held_out_evidence(outcomes)  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        if name in _SHARED and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"This TableClassifier has no attribute {name!r}.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _by_name(X: Any, names: list[str]) -> Any:
    """Return those columns of a data frame, in that order."""
    given = X.columns if isinstance(X.columns, list) else X.columns.tolist()
    if given == names:
        return X
    if missing := set(names).difference(given):
        first = next(name for name in names if name in missing)
        raise ValueError(f"X has no column {first!r}, which the model needs.")
    return X[names]


def _columns_of(X: Any) -> Any:
    """Return an object with the number of columns, and any names, as scikit-learn records them."""
    columns = BaseEstimator()
    header = X if is_table(X) else np.empty((1, as_cells(X).shape[1]))
    validate_data(columns, header, skip_check_array=True)
    return columns


def _as_array(rows: pl.DataFrame) -> Array:
    if all(each.is_numeric() for each in rows.dtypes):
        return as_floats(rows, strict=True).to_numpy().astype(np.float64, order="C")
    # A model file holds numbers and text, but no dates or decimals.
    plain = [
        each if each.dtype.is_numeric() and each.dtype != pl.Decimal else each.cast(pl.String)
        for each in rows
    ]
    return np.array(pl.DataFrame(plain).rows(), object)


def classifier_of(model: Any) -> Any:
    """Return the classifier inside a model, fitted if the model is."""
    if isinstance(model, TableClassifier):
        return getattr(model, "estimator_", None) or model._classifier()
    return model
