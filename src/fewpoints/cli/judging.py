"""Measuring a model that was just fitted: its accuracy, its baseline and its bound."""

from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

from fewpoints.cli import baseline, measures
from fewpoints.cli.baseline import Draw
from fewpoints.cli.measures import Facts
from fewpoints.cli.querying import Queries
from fewpoints.cli.scoring import Score, names_of_classes, why_seen
from fewpoints.cli.training_sets import TrainingSet, Whole
from fewpoints.estimators.table import TableClassifier, classifier_of
from fewpoints.files.dataset import Dataset
from fewpoints.spaces.parameters import share


class Testing(NamedTuple):
    file: str | None
    holdout: float | None
    confidence: float


def held_out_share(testing: Testing) -> Fraction:
    """Check the options, and return the share of the training file to hold out."""
    share("--confidence", testing.confidence)
    if testing.holdout is None:
        return Fraction(0 if testing.file else 1, 10)
    if testing.file:
        raise ValueError("Give --test or --holdout, not both.")
    if not 0 <= testing.holdout < 1:
        raise ValueError(f"--holdout must be at least 0 and below 1, not {testing.holdout}.")
    return Fraction(str(testing.holdout))


def _tested_on_file(model: Any, queries: Queries, count: int, seed: int) -> tuple[Score, Dataset]:
    """Return the score on all rows, and that many of them, drawn at random."""
    score = Score()
    draw = Draw(count, seed)
    for data in queries.each(lambda data: data):
        score += Score.of(model, data)
        draw = draw.joined(draw.of(data))
    score.require_known_labels(model, queries.source.name)
    return score, draw.rows


def _tested_on_held_out(data: TrainingSet, count: int, seed: int) -> tuple[Score, Score, Any]:
    """Return the scores on the training and the held-out rows, and some of the latter."""
    n_rows = data.n_rows

    def measure(model: Any, training: Dataset, test: Dataset) -> tuple[Score, Score, Draw]:
        # Each part offers well over its share.
        offered = min(count, 3 * count * (len(training) + len(test)) // n_rows + 3)
        return Score.of(model, training), Score.of(model, test), Draw(offered, seed).of(test)

    on_training, on_test, draws = zip(*data.each(measure), strict=True)
    drawn = reduce(Draw.joined, draws, Draw(count, seed))
    return Score.total(on_training), Score.total(on_test), drawn.rows


def measured(data: TrainingSet, queries: Queries | None, seed: int, facts: Facts) -> Score:
    """Add the accuracies and remarks to the facts. Return the score on the test rows."""
    model = data.model
    count = baseline.affordable_queries(model, facts["n_training"])
    on_training, on_test, some = _tested_on_held_out(data, count, seed)
    whole = on_training + on_test
    assert whole.outcomes
    model.fit_summary_ = {"rows_digest": whole.outcomes.seen.digest}
    if queries:
        on_test, some = _tested_on_file(model, queries, count, seed)
    facts |= (Score(notes=data.overview.notes) + on_training + on_test).remarks()
    facts["training_accuracy"] = on_training.accuracy
    is_all = isinstance(data, Whole)

    def search(X: Any) -> list[baseline.Nearest]:
        def among(model: Any, training: Dataset, _: Dataset) -> baseline.Nearest | None:
            return baseline.nearest_among(model, training, X, is_all) if len(training) else None

        return [found for found in data.each(among) if found is not None]

    facts["full_1nn"] = some and baseline.compared(model, some, search)
    return on_test


def certified(model: Any, tested: Score, testing: Testing) -> Facts:
    """Return the accuracy, and the best bound that covers the model."""
    own = classifier_of(model)._evidence
    evidence = [own] if own else []
    if isinstance(model, TableClassifier):
        reason = "No rows were held out, and its preprocessing was fitted on the same rows."
    else:
        reason = "No rows were held out, and no compression bound covers this model."
    facts: Facts = {
        "test": testing.file,
        "n_test": 0,
        "accuracy": None,
        "classes": [],
        "confusion": None,
    }
    if tested.outcomes:
        unseen, classes = tested.outcomes.evidence(names_of_classes(model))
        overlap = why_seen(model, tested.outcomes.seen) if testing.file else None
        if overlap:
            reason = overlap
        else:
            evidence.append(unseen)
        confidence = None if overlap else testing.confidence
        facts |= {
            "n_test": tested.n_rows,
            "accuracy": tested.accuracy,
            "classes": measures.of_classes(unseen, classes, confidence),
            "confusion": measures.of_confusion(tested.outcomes.counts),
            "test_was_seen": bool(overlap),
        }
    # The best of the bounds is shown, and that choice is paid for.
    bounds = [each.certify(testing.confidence, len(evidence)) for each in evidence]
    best = min(bounds, key=lambda each: each.error_bound, default=None)
    return facts | {
        "certificate": best and measures.of_certificate(best),
        "no_certificate": None if best else reason,
    }
