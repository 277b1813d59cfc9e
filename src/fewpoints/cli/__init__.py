"""The ``fewpoints`` command. Heavy imports wait inside the commands, for a quick --help."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Keep a few training examples, under any distance or kernel, with a provable error bound.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

File = Annotated[str, Argument(metavar="FILE", help="A CSV file, or sample:digits.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")
]
Separator = Annotated[
    str | None, Option(metavar="CHARACTER", help="What stands between cells; or 'tab'.")
]
DecimalComma = Annotated[
    bool | None, Option("--decimal-comma/--decimal-point", help="The decimal mark.")
]
Encoding = Annotated[str, Option(metavar="NAME", help="The file's text encoding.")]
Jobs = Annotated[int | None, Option(help="The number of threads; by default, all cores.")]


class ModelKind(StrEnum):
    span = "span"
    prototype = "prototype"
    condensed = "condensed"
    svc = "svc"
    coreset = "coreset"


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn what the user can mend into one message and an exit status of 1."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, ValueError, MemoryError) as error:
        named = isinstance(error, OSError) and error.filename
        message = f"{error.filename}: {error.strerror}." if named else str(error)  # type: ignore[union-attr]
        print(f"Error: {message or 'Out of memory.'}", file=sys.stderr)
        raise typer.Exit(1) from None


@app.command()
def fit(
    file: File,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where to save the model.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COLUMN", help="A name, or a position from 1; else the last.")
    ] = None,
    model: Annotated[
        ModelKind,
        Option(
            case_sensitive=False,
            help="A margin rule on a budget of rows; the nearest row on a budget; the nearest row "
            "with no training error; the exact SVM; or an SVM from few vectors.",
        ),
    ] = ModelKind.span,
    keep: Annotated[
        str | None,
        Option(metavar="SIZE", help="Span and prototype: 200 rows, or 2% of them; else chosen."),
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="euclidean, sqeuclidean, manhattan, cosine, minkowski, jensenshannon, dtw (each "
            "row is a series) or levenshtein (one column of text).",
        ),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Condensed: fcnn (the default), hart, net, hierarchical, srm or optinet.",
        ),
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Condensed: take longer, and keep fewer rows.")
    ] = False,
    kernel: Annotated[
        str | None,
        Option(metavar="NAME", help="SVMs and span: rbf, linear, poly, laplacian or sigmoid."),
    ] = None,
    param: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUE",
            help="A parameter of the metric, as in p=0.5, or of the model, as in C=10.",
        ),
    ] = None,
    holdout: Annotated[float, Option(help="The share of rows set aside for testing.")] = 0.1,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Seeds every random choice.")] = 0,
    header: Header = None,
    separator: Separator = None,
    decimal_comma: DecimalComma = None,
    encoding: Encoding = "utf-8",
    jobs: Jobs = None,
) -> None:
    """Shrink a labelled table to a small model with an error bound."""
    from fewpoints.cli import commands
    from fewpoints.cli.models import configure
    from fewpoints.files.grid import Source

    with _plain_errors():
        choices = {"metric": metric, "method": method, "prune": prune, "kernel": kernel}
        classifier = configure(model, choices, keep, param or [], seed, jobs)
        source = Source(file, header, separator, decimal_comma, encoding)
        print(commands.fit(classifier, source, label, holdout, output))


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that fit saved.")],
    file: File,
    header: Header = None,
    separator: Separator = None,
    decimal_comma: DecimalComma = None,
    encoding: Encoding = "utf-8",
    jobs: Jobs = None,
) -> None:
    """Print one label for each row of a table, in order."""
    from fewpoints.cli import commands
    from fewpoints.files.grid import Source

    with _plain_errors():
        source = Source(file, header, separator, decimal_comma, encoding)
        print(commands.predict(model, source, jobs))


@app.command("diagnose")
def diagnose_file(
    file: File,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="A distance, as in dtw:window=5; repeat it.")
    ] = None,
    label: Annotated[str | None, Option(metavar="COLUMN")] = None,
    rows: Annotated[int | None, Option(min=2, help="Measure a sample of this size.")] = None,
    header: Header = None,
    separator: Separator = None,
    decimal_comma: DecimalComma = None,
    encoding: Encoding = "utf-8",
    jobs: Jobs = None,
) -> None:
    """Show how well each distance suits a labelled file, and which labels look wrong."""
    from fewpoints.cli import commands
    from fewpoints.files.grid import Source

    with _plain_errors():
        source = Source(file, header, separator, decimal_comma, encoding)
        print(commands.diagnose(source, label, metric or ["euclidean"], max_rows=rows, n_jobs=jobs))


def main() -> None:
    """Run the command line."""
    app(prog_name="fewpoints")
