"""Facts about data and models, as plain values that are printed as text or as JSON."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from fewpoints.compiled.jit import Array
from fewpoints.estimators.certificate import Certificate, Evidence
from fewpoints.estimators.table import TableClassifier, classifier_of, encoded
from fewpoints.files.dataset import Dataset
from fewpoints.scans import tiles
from fewpoints.scans.workers import Workers
from fewpoints.spaces import make_space, take

Facts = dict[str, Any]

# Nanoseconds that 1-NN on all rows may take, and the queries that it answers regardless.
_BASELINE_BUDGET, _FEWEST_QUERIES = 2e9, 100


def of_data(data: Dataset) -> Facts:
    """Say what was read."""
    shape: Any = getattr(data.X, "shape", ())
    first = None
    if data.layout.kind in ("series", "sets") and len(shape) != 2:
        first = np.shape(data.X[0])
    return {
        "file": data.contents.source.name,
        "format": data.contents.format,
        "kind": data.layout.kind,
        "n_rows": len(data),
        "n_features": shape[1] if len(shape) == 2 else None,
        "first_shape": first,
        "n_classes": len(set(data.y)),
        "label": data.label_title,
    }


def of_model(model: Any) -> Facts:
    """Say what a fitted model is."""
    core = classifier_of(model)
    kept = Counter(core.prototype_labels_.astype(str).tolist())
    return {
        "model": type(core).__name__,
        "method": getattr(core, "method", None),
        "distance": distance_of(core),
        "preprocessing": _preprocessing(model),
        "n_training": core._training_print.n_rows,
        "n_kept": len(core.support_),
        "kept_by_class": {label: kept[label] for label in core.classes_.astype(str).tolist()},
    }


def distance_of(core: Any) -> str:
    """Name a classifier's distance as the option --metric takes it, or else its kernel."""
    if getattr(core, "kernel", None) is not None:
        return f"{getattr(core.kernel, '__name__', core.kernel)} kernel"
    keywords = (f"{key}={value}" for key, value in (core.metric_params or {}).items())
    return ":".join([getattr(core.metric, "__name__", core.metric), *keywords])


def _preprocessing(model: Any) -> Facts | None:
    if not isinstance(model, TableClassifier):
        return None
    n_text = int(model._encoder.is_text.sum())
    return {
        "standardised": (model.n_features_in_ - n_text) * bool(model.scale),
        "categorical": n_text,
    }


def irregularities(model: Any, *parts: Dataset) -> Facts:
    """Count, by column, the values that were missing, and those of no known category."""
    if not isinstance(model, TableClassifier):
        return {"missing": {}, "unknown": {}}
    layout = parts[0].layout
    names = layout.names or [
        f"column {place + 1 + (place >= layout.label_position)}" for place in layout.places
    ]
    counts = np.sum([model.irregular(each.X) for each in parts], axis=0).tolist()
    missing, unknown = (
        {name: n for name, n in zip(names, each, strict=True) if n} for each in counts
    )
    return {"missing": missing, "unknown": unknown}


def answers_to(model: Any, data: Dataset) -> Array:
    """Return the model's labels, as text."""
    with data.naming_rows():
        answers: Array = model.predict(data.X)
    return answers if answers.dtype == object else answers.astype(str).astype(object)


def of_certificate(certificate: Certificate) -> Facts:
    """Return its fields and its words."""
    return asdict(certificate) | {"statement": str(certificate)}


def of_classes(evidence: Evidence, classes: list[Any], confidence: float | None) -> list[Facts]:
    """Return each class's rows and errors, and with a confidence its bound."""
    return [
        {
            "label": str(label),
            "n_rows": each.n_samples,
            "n_errors": each.n_errors,
            "error_bound": each.error_bound if confidence else None,
        }
        for label, each in evidence.certify_classes(classes, confidence or 0.5, 1).items()
    ]


def _timed(answer: Callable[[Any], Array], X: Any, count: int) -> tuple[Array, float]:
    """Return the answers, and the least seconds for each. Only a first run may compile."""
    answer(take(X, slice(32)))
    times: list[float] = []
    while len(times) < 3 and sum(times[1:] or times) < 0.5:
        start = time.perf_counter()
        answers = answer(X)
        times.append(time.perf_counter() - start)
    return answers, min(times) / count


def against_all_rows(model: Any, training: Dataset, queries: Dataset, seed: int) -> Facts:
    """Compare with 1-NN on all training rows: under the model's distance, or else Euclid's."""
    core = classifier_of(model)
    has_metric = getattr(core, "kernel", None) is None
    space = (
        make_space(core.metric, core.metric_params) if has_metric else make_space("euclidean", None)
    )
    references = space.prepare(space.collect(encoded(model, training.X)))
    affordable = _BASELINE_BUDGET / (len(references) * space.cost(references, references))
    order = np.random.default_rng(seed).permutation(len(queries))
    some = queries.take(np.sort(order[: max(int(affordable), _FEWEST_QUERIES)]))

    def by_all_rows(X: Any) -> Array:
        with Workers(core.n_jobs, space.threaded) as workers:
            found = tiles.nearest_index(space, space.prepare(space.collect(X)), references, workers)
        return np.take(training.y, found)

    X = encoded(model, some.X)
    with some.naming_rows():
        (own, own_time), (full, full_time) = (
            _timed(each, X, len(some)) for each in (core.predict, by_all_rows)
        )
    return {
        "n_queries": len(some),
        "accuracy": float(np.mean(full == some.y)),
        "seconds_per_query": full_time,
        "model_accuracy": float(np.mean(own == some.y)),
        "model_seconds_per_query": own_time,
    }
