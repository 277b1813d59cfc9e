"""The classifiers that answer by a margin rule."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import svm
from benchmarks.harness import Row
from benchmarks.survey import inputs, peers
from benchmarks.survey.budgeted import beside_its_distances
from benchmarks.survey.inputs import Input
from benchmarks.survey.measure import beside_models, beside_peers
from fewpoints import SVC, CoresetSVC, SpanClassifier

# On more rows scikit-learn takes minutes, and Intel's version is the faster.
_MOST_FOR_SCIKIT_LEARN = 10_000


def _side_by_side(given: Input, name: str, ours: Any, others: dict[str, Any]) -> Iterator[Row]:
    tasks = [(f"{name} fit", "fit", (given.X, given.y))]
    tasks += [(f"{name} {task}", "predict", (queries,)) for task, queries in given.batches()]
    return beside_models(given.title, ours, others, tasks)


def _span_on_vectors(given: Input) -> Iterator[Row]:
    """The peer cannot choose gamma or C, and needs twice the rows to be as accurate."""
    gamma = 1 / float(given.X.shape[1] * given.X.var())
    ours = SpanClassifier(given.budget, gamma=gamma, C=10, random_state=0)
    peer = make_pipeline(Nystroem(gamma=gamma, n_components=2 * given.budget), LinearSVC(C=10))
    yield from _side_by_side(given, f"{given.budget} kept,", ours, {"Nystroem + LinearSVC": peer})


def _span_on_others(given: Input) -> Iterator[Row]:
    model = SpanClassifier(given.budget, random_state=0, **given.distance)
    yield beside_its_distances(f"{given.budget} kept, fit", given, model.fit)
    for task, queries in given.batches():
        ours = partial(model.predict, queries)
        others = peers.span_scores(given, model, queries)
        yield beside_peers(f"{given.budget} kept, {task}", given.title, ours, others)


def spans() -> Iterator[Row]:
    for given in inputs.of_every_kind():
        yield from (_span_on_vectors if given.metric == "euclidean" else _span_on_others)(given)
    for given in (inputs.table(100), inputs.table(10_000)):
        model = SpanClassifier(random_state=0)
        yield beside_its_distances("all defaults, fit", given, model.fit)
    by_peers = peers.span_scores(given, model, given.queries)
    for method in (model.decision_function, model.predict_proba, model.explain):
        yield beside_peers(method.__name__, given.title, partial(method, given.queries), by_peers)


def _machine(given: Input, ours: Any, name: str, **settings: Any) -> Iterator[Row]:
    others = svm.peers(**settings)
    if len(given) > _MOST_FOR_SCIKIT_LEARN and "intelex" in others:
        del others["scikit-learn"]
    if settings.get("kernel", "rbf") != "rbf":
        others.pop("intelex", None)  # It takes minutes under the linear kernel, and lacks others.
    return _side_by_side(given, name, ours, others)


def _vectors() -> Iterator[Input]:
    kinds = inputs.of_every_kind()
    return (each for each in kinds if each.metric == "euclidean" or sparse.issparse(each.X))


def exact_machines() -> Iterator[Row]:
    for given in _vectors():
        yield from _machine(given, SVC(), "rbf")
    for given in (inputs.table(100), inputs.table(10_000)):
        for kernel in ("linear", "poly", "sigmoid"):
            yield from _machine(given, SVC(kernel=kernel), kernel, kernel=kernel)
    for given in (inputs.table(100), inputs.table(5000)):
        X, queries = (rbf_kernel(each, given.X, 0.1) for each in (given.X, given.queries))
        matrix = Input(f"{len(given):,} x {len(given):,}", X, given.y, queries, given.query_labels)
        yield from _machine(matrix, SVC(kernel="precomputed"), "precomputed", kernel="precomputed")


def coresets() -> Iterator[Row]:
    """The peer is the exact SVM at the same C."""
    for given in _vectors():
        if len(given) <= _MOST_FOR_SCIKIT_LEARN:
            yield next(_machine(given, CoresetSVC(random_state=0), "rbf", C=100))
    given = inputs.table(10_000)
    yield from list(_machine(given, CoresetSVC(random_state=0), "rbf", C=100))[1:]
    given = inputs.table(2000, n_classes=2)
    yield next(_machine(given, CoresetSVC(kernel="linear"), "linear", kernel="linear", C=100))
    for variant in ("pairwise", "gilbert"):
        yield next(_machine(given, CoresetSVC(C=1, variant=variant), f"{variant}, C = 1,", C=1))
    given = inputs.table(100_000, dtype=np.float32)
    yield next(_machine(given, CoresetSVC(max_support=300), "300 kept,"))
