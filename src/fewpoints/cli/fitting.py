"""The commands that fit a model: ``fit`` and ``shrink``."""

import re
import warnings
from fractions import Fraction
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewpoints.cli import baseline, measures
from fewpoints.cli.baseline import Draw
from fewpoints.cli.cluster import connected
from fewpoints.cli.measures import Facts
from fewpoints.cli.models import Recipe
from fewpoints.cli.options import Reading, Running
from fewpoints.cli.outputs import SUFFIXES, check_data_output, check_model_output, check_page_output
from fewpoints.cli.querying import Queries
from fewpoints.cli.scoring import Score, names_of_classes, why_seen
from fewpoints.cli.training_sets import InPieces, TrainingSet, Whole
from fewpoints.estimators.table import TableClassifier, classifier_of
from fewpoints.files.atomic import replacing
from fewpoints.files.dataset import Dataset
from fewpoints.files.formats import parquet
from fewpoints.files.model_file import save
from fewpoints.files.source import Source
from fewpoints.spaces.parameters import share

_MOST_PIECES_HELD = 12
# What stays true of a model wherever its file goes.
_RECORDED = "label", "n_test", "accuracy", "certificate", "no_certificate"


class Testing(NamedTuple):
    file: str | None
    holdout: float | None
    confidence: float


class Outputs(NamedTuple):
    model: Path | None
    report: Path | None
    image: str | None


def _fitted(data: TrainingSet) -> Facts:
    """Fit, and return what was read, the model, and any warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        data.fit()
    said = (str(each.message) for each in caught if not issubclass(each.category, ResourceWarning))
    about = measures.of_data(data.overview) | {"n_rows": data.n_rows}
    return about | measures.of_model(data.model) | {"warnings": list(dict.fromkeys(said))}


def _held_out_share(testing: Testing) -> Fraction:
    share("--confidence", testing.confidence)
    if testing.holdout is None:
        return Fraction(0 if testing.file else 1, 10)
    if testing.file:
        raise ValueError("Give --test or --holdout, not both.")
    if not 0 <= testing.holdout < 1:
        raise ValueError(f"--holdout must be at least 0 and below 1, not {testing.holdout}.")
    return Fraction(str(testing.holdout))


def _image_shape(outputs: Outputs) -> tuple[int, int] | None:
    if outputs.image is None:
        return None
    if not (outputs.report and (found := re.fullmatch(r"(\d+)[xX](\d+)", outputs.image))):
        raise ValueError("--image goes with --report, and takes a height and a width, as in 28x28.")
    return int(found[1]), int(found[2])


def _training_set(
    source: Source, recipe: Recipe, held_out: Fraction, running: Running, outputs: Outputs
) -> TrainingSet:
    """Read a file whole, unless it is Parquet that is many files, too large, or for a cluster."""
    pieces = parquet.pieces(source.name)
    if running.scheduler and not pieces:
        raise ValueError(f"--scheduler needs Parquet files, which {source.name} is not.")
    if not pieces or not (
        running.scheduler or parquet.names_many(source.name) or len(pieces) > _MOST_PIECES_HELD
    ):
        return Whole(source, recipe, held_out)
    if outputs.report:
        raise ValueError(f"--report needs the rows in memory, but {source.name} is fitted on Dask.")
    return InPieces(source, recipe, held_out, pieces, running.jobs)


def _tested_on_file(model: Any, queries: Queries, count: int, seed: int) -> tuple[Score, Dataset]:
    """Return the score on all rows, and that many of them, drawn at random."""
    score, draw = Score(), Draw(count, seed)
    for data in queries.each(lambda data: data):
        score, draw = score + Score.of(model, data), draw.joined(draw.of(data))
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
    return (
        Score.total(on_training),
        Score.total(on_test),
        reduce(Draw.joined, draws, Draw(count, seed)).rows,
    )


def fit_file(
    file: str,
    reading: Reading,
    recipe: Recipe,
    testing: Testing,
    running: Running,
    outputs: Outputs,
) -> Facts:
    """Fit on the training rows alone, and then measure on the others."""
    held_out, image_shape = _held_out_share(testing), _image_shape(outputs)
    check_model_output(outputs.model, file, testing.file)
    check_page_output(outputs.report, file, testing.file, outputs.model)
    if outputs.report:
        from fewpoints.cli.report import page  # Needs matplotlib, which may be missing.

    source = Source(file, **reading._asdict())
    with connected(running.scheduler):
        data = _training_set(source, recipe, held_out, running, outputs)
        model, layout, classes = data.model, data.overview.layout, sorted(set(data.overview.y))
        queries = None
        if testing.file:  # A table's label is found again by its name or its place.
            label = source.label if data.overview.contents.format == ".npz" else None
            queries = Queries.of(
                source._replace(name=testing.file, label=label), model, layout, classes, True
            )
            if not Path(testing.file).is_fifo():
                next(queries.each(len))  # Before the fit, so that a bad file costs no time.
        facts: Facts = _fitted(data) | {"file": file}
        tested = _measured(data, queries, recipe.seed, facts)
    if lost := set(classes) - set(names_of_classes(model)):
        facts["notes"].append(
            f"All rows of class {min(lost)!r} were held out, so the model never gives it."
        )
    facts |= _certified(model, tested, testing)
    if outputs.report:
        assert isinstance(data, Whole)
        content = page(model, facts, data.training, image_shape, recipe.seed)

    data.finish()
    classifier_of(model).set_params(verbose=0, n_jobs=None)
    model.file_layout_ = layout._asdict()
    model.fit_summary_ |= {key: facts[key] for key in _RECORDED}
    if outputs.model:
        save(model, outputs.model)
    if outputs.report:
        with replacing(outputs.report) as report:
            report.write(content.encode())
    return facts | {
        "saved": outputs.model and str(outputs.model),
        "report": outputs.report and str(outputs.report),
    }


def _measured(data: TrainingSet, queries: Queries | None, seed: int, facts: Facts) -> Score:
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
    facts["training_accuracy"], is_all = on_training.accuracy, isinstance(data, Whole)

    def search(X: Any) -> list[baseline.Nearest]:
        found = data.each(
            lambda model, rows, _: len(rows) and baseline.nearest_among(model, rows, X, is_all)
        )
        return list(filter(None, found))

    facts["full_1nn"] = some and baseline.compared(model, some, search)
    return on_test


def _certified(model: Any, tested: Score, testing: Testing) -> Facts:
    """Return the accuracy, and the best bound that covers the model."""
    evidence = [own] if (own := classifier_of(model)._evidence) else []
    is_prepared = isinstance(model, TableClassifier)
    why = (
        "its preprocessing was fitted on the same rows"
        if is_prepared
        else "no compression bound covers this model"
    )
    reason = f"No rows were held out, and {why}."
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
        evidence, reason = (evidence, overlap) if overlap else ([*evidence, unseen], reason)
        facts |= {
            "n_test": tested.n_rows,
            "accuracy": tested.accuracy,
            "classes": measures.of_classes(
                unseen, classes, None if overlap else testing.confidence
            ),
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


def shrink_file(file: str, reading: Reading, recipe: Recipe, output: Path, verbatim: bool) -> Facts:
    """Fit on all rows, and write those that the model keeps."""
    check_data_output(output, file)
    given, wanted = Path(file).suffix.lower(), output.suffix.lower()
    if given != wanted and wanted in SUFFIXES and given in SUFFIXES:
        raise ValueError(f"shrink writes the input's format, so {output} should end in {given}.")
    # Only what a spreadsheet would open needs guarding.
    source = Source(file, **reading._asdict(), verbatim=verbatim or wanted not in (".csv", ".tsv"))
    data = Whole(source, recipe, Fraction(0))
    if getattr(classifier_of(model := data.model), "method", None) == "optinet":
        raise ValueError(
            "optinet changes labels, so its rows are no training set. Use --method srm."
        )
    facts, score = _fitted(data), Score.of(model, data.training)
    facts |= score.remarks() | {"training_accuracy": score.accuracy}
    kept = data.training.take(np.sort(model.support_))
    if lost := set(data.training.y) - set(kept.y):
        facts["warnings"].append(
            f"No row of class {min(lost)!r} was kept. --model prototype keeps one of each."
        )
    with replacing(output) as written:
        written.write(kept.extract())
    return facts | {"kept_rows": kept.numbers.tolist(), "written": str(output)}
