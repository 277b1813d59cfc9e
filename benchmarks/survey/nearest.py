"""The classifiers that answer by the nearest kept row."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.harness import Row
from benchmarks.survey import inputs, peers
from benchmarks.survey.budgeted import beside_its_distances
from benchmarks.survey.inputs import Input
from benchmarks.survey.measure import beside_floor, beside_peers
from fewpoints import CondensedClassifier, Condenser, PrototypeClassifier


def _n_needed(model: Any, given: Input) -> float:
    """Return the distances of the method as the textbook has it."""
    count = len(given)
    enemy_pairs = given.n_enemy_pairs
    if model.method in ("srm", "optinet"):
        # Four nets at each scale, and then each row's cell in each.
        return 8 * count * model.path_["kept"].sum() + enemy_pairs * (model.method == "srm")
    if model.prune:
        # Two rounds rank the kept rows, and three candidates for each.
        return 9 * count * len(CondensedClassifier(**given.distance).fit(given.X, given.y).support_)
    return count * len(model.support_) + enemy_pairs * (model.method == "net")


def _fitting(given: Input, method: str = "fcnn", prune: bool = False) -> tuple[Row, Any]:
    model = CondensedClassifier(method, prune=prune, random_state=0, **given.distance)
    task = f"{method}, pruned, fit" if prune else f"{method} fit"
    fit = partial(model.fit, given.X, given.y)
    return beside_floor(task, given, fit, partial(_n_needed, model, given)), model


def _predicting(given: Input, model: Any) -> Iterator[Row]:
    title = f"{given.title}, {len(model.support_):,} kept"
    for task, queries in given.batches():
        ours = partial(model.predict, queries)
        yield beside_peers(task, title, ours, peers.nearest(given, model, queries))


def condensing() -> Iterator[Row]:
    for given in inputs.of_every_kind():
        row, model = _fitting(given)
        yield row
        yield from _predicting(given, model)
    usual, large = inputs.table(10_000), inputs.table(100_000)
    model = CondensedClassifier(random_state=0).fit(usual.X, usual.y)
    ours = partial(model.kneighbors, usual.queries, 5)
    yield beside_peers(
        "kneighbors, 5", usual.title, ours, peers.nearest(usual, model, usual.queries, 5)
    )
    unseen = usual.queries, usual.query_labels
    for method in (model.score, model.certificate, model.class_certificates):
        n_needed = len(usual) * len(model.support_)
        yield beside_floor(method.__name__, usual, partial(method, *unseen), lambda n=n_needed: n)
    others = inputs.table(10_000, n_classes=200), inputs.documents(10_000), inputs.series(2000)
    for given in (inputs.table(100), usual, large, *others):
        for method in ("hart", "net", "hierarchical", "srm", "optinet"):
            yield _fitting(given, method)[0]
        yield _fitting(given, prune=True)[0]


def prototypes() -> Iterator[Row]:
    for given in inputs.of_every_kind():
        model = PrototypeClassifier(given.budget, random_state=0, **given.distance)
        yield beside_its_distances(f"fit, {given.budget} kept", given, model.fit)
    for given in (inputs.table(100), inputs.table(10_000)):
        yield beside_its_distances('fit, "auto"', given, PrototypeClassifier(random_state=0).fit)
    yield beside_its_distances("Condenser", given, Condenser(random_state=0).fit_resample)
