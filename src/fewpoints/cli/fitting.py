"""The commands that fit a model: ``fit`` and ``shrink``."""

import re
import warnings
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewpoints.cli import measures
from fewpoints.cli.measures import Facts
from fewpoints.cli.models import Recipe
from fewpoints.cli.options import Reading
from fewpoints.cli.outputs import check_model_output, check_output, check_page_output
from fewpoints.cli.querying import digest_of, read_queries, why_seen
from fewpoints.estimators.certificate import Evidence
from fewpoints.estimators.table import TableClassifier, classifier_of
from fewpoints.files import formats
from fewpoints.files.atomic import replacing
from fewpoints.files.dataset import Dataset
from fewpoints.files.model_file import save
from fewpoints.files.source import Source
from fewpoints.spaces.parameters import share

_SUFFIXES = ".csv", ".tsv", ".xlsx", ".parquet", ".arff", ".ts", ".npy", ".npz"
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


def _fitted(model: Any, data: Dataset) -> list[str]:
    """Fit, and return any warnings."""
    with data.naming_rows(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        model.fit(data.X, data.y)
    return list(dict.fromkeys(str(each.message) for each in caught))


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


def fit_file(
    file: str, reading: Reading, recipe: Recipe, testing: Testing, outputs: Outputs
) -> Facts:
    """Fit on the training rows alone, and then measure on the others."""
    held_out, image_shape = _held_out_share(testing), _image_shape(outputs)
    check_model_output(outputs.model, file, testing.file)
    check_page_output(outputs.report, file, testing.file, outputs.model)
    if outputs.report:
        from fewpoints.cli.report import page  # Needs matplotlib, which may be missing.

    data = recipe.read(formats.read(Source(file, **reading._asdict())))
    model, order = recipe.model_for(data), np.random.default_rng(recipe.seed).permutation(len(data))
    unseen, seen = map(np.sort, np.split(order, [int(held_out * len(data))]))
    training, test = (data.take(seen), data.take(unseen)) if len(unseen) else (data, None)
    if testing.file:  # Before the fit, so that a bad file costs no time.
        test = read_queries(testing.file, reading, data.layout, sorted(set(data.y)), model, True)
    facts = measures.of_data(data) | {"warnings": _fitted(model, training)}
    model.file_layout_ = data.layout._asdict()
    model.fit_summary_ = {"rows_digest": digest_of(model, data)}

    facts |= measures.of_model(model) | measures.irregularities(
        model, training, *[test] if test else []
    )
    facts["notes"] = list(
        dict.fromkeys([*data.notes, *(test.notes if test and testing.file else ())])
    )
    if lost := set(data.y) - set(model.classes_):
        facts["notes"].append(
            f"All rows of class {min(lost)!r} were held out, so the model never gives it."
        )
    facts["training_accuracy"] = float(np.mean(measures.answers_to(model, training) == training.y))
    facts |= _tested(model, test, testing)
    facts["full_1nn"] = test and measures.against_all_rows(model, training, test, recipe.seed)
    content = page(model, facts, training, test, image_shape, recipe.seed) if outputs.report else ""

    _renumber(classifier_of(model), seen)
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


def _renumber(core: Any, rows: Any) -> None:
    """Make the indices refer to all rows of the file, and forget how this run was shown."""
    for name in {"support_", "suspects_"} & set(vars(core)):
        setattr(core, name, rows[getattr(core, name)])
    core.set_params(verbose=0, n_jobs=None)


def _tested(model: Any, test: Dataset | None, testing: Testing) -> Facts:
    """Return the accuracy, and the best bound that covers the model."""
    evidence = [own] if (own := classifier_of(model)._evidence) else []
    reason = (
        "its preprocessing was fitted on the same rows"
        if isinstance(model, TableClassifier)
        else "no compression bound covers this model"
    )
    reason = f"No rows were held out, and {reason}."
    facts: Facts = {"test": testing.file, "n_test": 0, "accuracy": None, "classes": []}
    if test:
        tested, classes = Evidence.of_unseen(
            model.classes_, test.y, measures.answers_to(model, test)
        )
        overlap = why_seen(model, test) if testing.file else None
        evidence, reason = (evidence, overlap) if overlap else ([*evidence, tested], reason)
        facts |= {
            "n_test": len(test),
            "accuracy": 1 - tested.n_errors / len(test),
            "classes": measures.of_classes(
                tested, classes, None if overlap else testing.confidence
            ),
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
    check_output(output, file)
    given, wanted = Path(file).suffix.lower(), output.suffix.lower()
    if given != wanted and wanted in _SUFFIXES and given in _SUFFIXES:
        raise ValueError(f"shrink writes the input's format, so {output} should end in {given}.")
    # Only what a spreadsheet would open needs guarding.
    source = Source(file, **reading._asdict(), verbatim=verbatim or wanted not in (".csv", ".tsv"))
    data = recipe.read(formats.read(source))
    model = recipe.model_for(data)
    if getattr(classifier_of(model), "method", None) == "optinet":
        raise ValueError(
            "optinet changes labels, so its rows are no training set. Use --method srm."
        )
    facts = measures.of_data(data) | {"warnings": _fitted(model, data), "notes": list(data.notes)}
    kept = data.take(np.sort(model.support_))
    if lost := set(data.y) - set(kept.y):
        facts["warnings"].append(
            f"No row of class {min(lost)!r} was kept. --model prototype keeps one of each."
        )
    facts |= measures.of_model(model) | measures.irregularities(model, data)
    facts["training_accuracy"] = float(np.mean(measures.answers_to(model, data) == data.y))
    with replacing(output) as written:
        written.write(kept.extract())
    return facts | {"kept_rows": kept.numbers.tolist(), "written": str(output)}
