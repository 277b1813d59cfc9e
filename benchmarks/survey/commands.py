"""Tables and the command line, beside the script that a user would write instead."""

import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import Row, race
from benchmarks.survey import inputs
from benchmarks.survey.inputs import Input
from benchmarks.survey.measure import beside_models, row
from fewpoints import CondensedClassifier, TableClassifier

_READERS = {
    ".csv": "t = polars.read_csv(file); X, y = t.drop('label'), t['label']",
    ".parquet": "t = polars.read_parquet(file); X, y = t.drop('label'), t['label']",
    ".svm": "from sklearn.datasets import load_svmlight_file as read; X, y = read(file)",
}
_SCRIPTS = {
    "fit": "fp.save(wrap(fp.SpanClassifier({keep})).fit(X, y), 'script.npz')",
    "predict": "polars.DataFrame(fp.load('script.npz').predict(X)).write_csv('script.csv')",
    "evaluate": "print(fp.load('script.npz').certificate(X, y))",
    "inspect": "print(fp.load('script.npz'))",
    "shrink": "t[wrap(fp.PrototypeClassifier({keep})).fit(X, y).support_].write_csv('script.csv')",
    "diagnose": "print(fp.diagnose(X.to_numpy(), y))",
}
_COMMANDS = {
    "fit": "{file} --keep {keep} -o model.npz",
    "predict": "model.npz {file} -o answers.csv",
    "evaluate": "model.npz {file}",
    "inspect": "model.npz",
    "shrink": "{file} --keep {keep} -o kept.csv",
    "diagnose": "{file} --metric euclidean",
}
# A child's peak includes its parent's memory, so a small process starts it.
_WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def _frame(X: Any) -> pl.DataFrame:
    return pl.DataFrame(X.round(5), orient="row")


def _with_categories(X: Any) -> pl.DataFrame:
    kinds = ((pl.nth(place) * 4).cast(pl.Int8).cast(pl.String) + "x" for place in range(4))
    return _frame(X).with_columns(kinds)


def tables() -> Iterator[Row]:
    """The peer prepares the columns with scikit-learn, for the same classifier."""
    for given in (inputs.table(100), inputs.table(10_000), inputs.table(100, 5000)):
        X, queries = _with_categories(given.X), _with_categories(given.queries)
        categories = "categories", OneHotEncoder(handle_unknown="ignore"), X.columns[:4]
        columns = ColumnTransformer([categories], remainder=StandardScaler(), sparse_threshold=0)
        ours = TableClassifier(CondensedClassifier(random_state=0))
        peer = make_pipeline(columns, CondensedClassifier(random_state=0))
        tasks = (
            ("fit", "fit", (X, given.y)),
            (f"predict {len(queries):,}", "predict", (queries,)),
            ("predict one", "predict", (queries[:1],)),
        )
        yield from beside_models(given.title, ours, {"ColumnTransformer": peer}, tasks)


def _write(X: Any, y: Any, file: Path) -> None:
    if file.suffix == ".svm":
        dump_svmlight_file(X, y, str(file), zero_based=False)
    else:
        frame = _frame(X).with_columns(label=np.char.add("class ", y.astype(str)))
        (frame.write_csv if file.suffix == ".csv" else frame.write_parquet)(file)


def _peak_of(folder: str, *arguments: str) -> float:
    watched = [sys.executable, "-c", _WATCHER, sys.executable, *arguments]
    return float(subprocess.check_output(watched, cwd=folder))


def _running(given: Input, suffix: str, commands: list[str]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        _write(given.X, given.y, Path(folder, f"train{suffix}"))
        _write(given.queries, given.query_labels, Path(folder, f"test{suffix}"))
        for command in commands:
            file = f"test{suffix}" if command in ("predict", "evaluate") else f"train{suffix}"
            options = _COMMANDS[command].format(file=file, keep=given.budget).split()
            script = [
                f"import polars, fewpoints as fp; file = {file!r}",
                "wrap = lambda each: each" if suffix == ".svm" else "wrap = fp.TableClassifier",
                "" if command == "inspect" else _READERS[suffix],
                _SCRIPTS[command].format(keep=given.budget),
            ]
            runs = {
                "ours": partial(_peak_of, folder, "-m", "fewpoints", command, *options),
                "script": partial(_peak_of, folder, "-c", "\n".join(script)),
            }
            ours, other = race(runs, rounds=2, patience=math.inf).values()  # The first may compile.
            title = f"{given.title}, {suffix}"
            yield row(f"`{command}`", title, ours.seconds, ours.answer, "a script", other.seconds)


def command_line() -> Iterator[Row]:
    """Times are of whole processes, and so is the memory."""
    yield from _running(inputs.table(100), ".csv", ["fit", "predict", "inspect"])
    yield from _running(inputs.table(10_000), ".csv", [*_COMMANDS])
    yield from _running(inputs.table(100_000), ".csv", ["fit", "predict", "evaluate", "shrink"])
    for given, suffix in (
        (inputs.table(100_000, dtype=np.float32), ".parquet"),
        (inputs.table(100, 5000), ".csv"),
        (inputs.documents(10_000), ".svm"),
    ):
        yield from _running(given, suffix, ["fit", "predict"])
