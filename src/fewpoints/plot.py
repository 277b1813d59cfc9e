"""Pictures of a fitted model. This module needs matplotlib, the extra ``plot``."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import confusion_matrix
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

try:
    from matplotlib import ticker
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError("Pictures need matplotlib: pip install matplotlib.") from error

from fewpoints.compiled.jit import Array
from fewpoints.estimators.table import classifier_of
from fewpoints.labels import check_labels, most_confused

__all__ = ["accuracy_by_size", "confusion", "prototypes"]

_MOST_CONFUSED = 30

Draw = Callable[[Axes, Any, str], Any]


def _new_figure() -> Figure:
    from matplotlib import pyplot  # Only where the caller brings no figure, as it picks a screen.

    return pyplot.figure(layout="constrained")


def _literal(label: Any, most: int = 18) -> str:
    """Return users' text on one short line, with nothing that matplotlib takes for a formula."""
    text = "".join(each if each.isprintable() else " " for each in str(label))
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def accuracy_by_size(
    model: Any,
    ax: Axes | None = None,
    *,
    accuracy: float | None = None,
    baseline: float | None = None,
) -> Axes:
    """Draw the accuracy of each size that the fit tried.

    Parameters
    ----------
    model : a fitted classifier
        Those without a ``path_`` show only the two figures below.
    ax : Axes, optional
    accuracy : float, optional
        The model's own on unseen rows, to mark.
    baseline : float, optional
        That of 1-NN on all rows, to draw as a line.

    Returns
    -------
    Axes
    """
    check_is_fitted(model)
    path, size = getattr(model, "path_", {}), len(model.support_)
    if not path and accuracy is None:
        raise ValueError("This model tried just one size. Pass its accuracy= to mark that.")
    ax = ax or _new_figure().subplots()
    if "size" in path:
        ax.plot(path["size"], path["accuracy"], ".-", label="sizes tried, judged within the fit")
    elif path:
        order, n_rows = np.argsort(path["kept"]), classifier_of(model)._training_print.n_rows
        right = 1 - path["errors"][order] / n_rows
        ax.plot(path["kept"][order], right, ".-", label="sizes tried, on the training rows")
    if accuracy is None:
        ax.axvline(size, color="C1", label="this model")
    else:
        ax.plot(size, accuracy, "*", color="C1", markersize=14, label="this model, on unseen rows")
    if baseline is not None:
        ax.axhline(baseline, color="0.4", linestyle="--", label="1-NN on all rows, on unseen rows")
    ax.set(xscale="log", xlabel="rows kept", ylabel="accuracy")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax


def confusion(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Draw how often each class gets each answer. Past 30 classes, the most confused are shown.

    Parameters
    ----------
    model : a fitted classifier
    X, y : labelled examples
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    answers = model.predict(X)
    labels = check_labels(y, len(answers))
    classes, counts = unique_labels(labels, answers), confusion_matrix(labels, answers)
    shown = most_confused(counts, _MOST_CONFUSED)
    classes, counts = classes[shown], counts[shown][:, shown]
    ax = ax or _new_figure().subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        size = min(10, 150 / len(classes))
        ax.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=size)
    names = [_literal(each) for each in classes]
    ax.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 3 else 0)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="answer", ylabel="true class")
    return ax


def _image_shape(rows: Array) -> tuple[int, int] | None:
    """Return the shape of the square pictures that rows seem to be."""
    side = math.isqrt(rows.shape[1])
    if side < 7 or side**2 != rows.shape[1] or rows.dtype == object or np.isnan(rows).any():
        return None
    centred = rows - rows.mean(axis=1, keepdims=True)
    # In a picture, a pixel is like the one below it.
    likeness = (centred[:, side:] * centred[:, :-side]).sum()
    return (side, side) if likeness > 0.3 * (centred**2).sum() else None


def form_of(model: Any, image_shape: tuple[int, int] | None = None) -> str:
    """Return what the kept examples are: series, sets, images, histograms, text or table rows."""
    core, kept = classifier_of(model), model.prototypes_
    takes = core._searcher[0].takes
    if image_shape is not None:
        if (
            sparse.issparse(kept)
            or takes == "strings"
            or any(np.size(each) != math.prod(image_shape) for each in kept)
        ):
            raise ValueError(f"The examples are not pictures of shape {image_shape}.")
        return "images"
    if takes in ("series", "sets"):
        return str(takes)
    if takes != "vectors" or sparse.issparse(kept):
        return "text"
    if getattr(model, "file_layout_", {}).get("kind") == "series":
        return "series"
    if _image_shape(kept):
        return "images"
    return "histograms" if getattr(core, "metric", None) == "jensenshannon" else "table"


def as_words(model: Any, place: int) -> str:
    """Return a kept example as text: a sparse row by its largest values."""
    kept = model.prototypes_
    if classifier_of(model)._searcher[0].takes == "matrix":
        return f"row {model.support_[place]}"
    if not sparse.issparse(kept):
        return str(kept[place])
    row, first = kept[[place]], getattr(model, "file_layout_", {}).get("first_index", 0)
    largest = np.sort(np.argsort(-np.abs(row.data.astype(float)), kind="stable")[:15])
    pairs = (f"{row.indices[each] + first}:{row.data[each]:.3g}" for each in largest)
    return " ".join(pairs) + (" …" if row.nnz > len(largest) else "")


def _painter(model: Any, form: str, image_shape: tuple[int, int] | None) -> Draw:
    kept = model.prototypes_
    shape = (image_shape or _image_shape(kept) or -1) if form == "images" else -1
    is_turned = (getattr(model, "metric_params", None) or {}).get("channels_first")

    def series(ax: Axes, place: int, colour: str) -> None:
        values = kept[place].T if is_turned else kept[place]
        ax.plot(values, color=colour if values.size == len(values) else None, linewidth=0.9)

    def points(ax: Axes, place: int, colour: str) -> None:
        values = kept[place].reshape(len(kept[place]), -1)
        ax.plot(
            values[:, 0],
            values[:, 1:2] if values.shape[1] > 1 else 0 * values,
            ".",
            color=colour,
            markersize=3,
        )
        ax.set_aspect("equal")

    def image(ax: Axes, place: int, _: str) -> None:
        ax.imshow(
            np.reshape(kept[place], shape).astype(float),
            cmap="gray_r",
        )

    def histogram(ax: Axes, place: int, colour: str) -> None:
        ax.stairs(kept[place] / kept[place].sum(), color=colour, fill=True)

    def text(ax: Axes, place: int, _: str) -> None:
        ax.text(
            0.03,
            0.5,
            _literal(as_words(model, place), 20),
            va="center",
            size=8,
            transform=ax.transAxes,
        )

    def table_row(ax: Axes, place: int, colour: str) -> None:
        ax.stairs(classifier_of(model).prototypes_[place], color=colour, fill=True)

    painters = series, points, image, histogram, text, table_row
    return dict(
        zip(("series", "sets", "images", "histograms", "text", "table"), painters, strict=True)
    )[form]


def prototypes(
    model: Any,
    figure: Figure | None = None,
    *,
    per_class: int = 6,
    max_classes: int = 12,
    image_shape: tuple[int, int] | None = None,
) -> Figure:
    """Draw kept examples as what they are, with one line of panels for each class.

    Series are curves, point sets are dots in their first two dimensions, strings are text, and
    histograms and the rows of a table are bars. Rows that look like square pictures are drawn so.

    Parameters
    ----------
    model : a fitted classifier
    figure : Figure, optional
    per_class : int, default=6
    max_classes : int, default=12
        The classes with most kept examples are shown.
    image_shape : (height, width), optional
        Draw each example as a picture of this shape.

    Returns
    -------
    Figure
    """
    check_is_fitted(model)
    if min(per_class, max_classes) < 1:
        raise ValueError("per_class and max_classes must be 1 or more.")
    form, labels = form_of(model, image_shape), model.prototype_labels_
    classes, counts = np.unique(labels, return_counts=True)
    shown = np.sort(np.argsort(-counts, kind="stable")[:max_classes])
    width, draw = min(per_class, counts.max()), _painter(model, form, image_shape)
    figure = figure or _new_figure()
    height = {"text": 0.4, "images": 1.1, "sets": 1.1}.get(form, 0.85)
    figure.set_size_inches(1.3 + (1.1 if height > 1 else 1.35) * width, 0.1 + height * len(shown))
    grid = figure.subplots(len(shown), width, squeeze=False)
    for line, (axes, code) in enumerate(zip(grid, shown, strict=True)):
        places = np.flatnonzero(labels == classes[code])[:width]
        for ax, place in zip(axes, places, strict=False):
            draw(ax, place, f"C{line % 10}")
            ax.set(xticks=[], yticks=[])
            ax.spines[:].set_color("0.85")
        for ax in axes[len(places) :]:
            ax.remove()
        title = f"{_literal(classes[code])}\n({counts[code]:,} kept)"
        axes[0].set_ylabel(title, rotation=0, ha="right", va="center", size=9)
    if form != "images":
        _share_limits(figure.axes)
    return figure


def _share_limits(axes: list[Axes]) -> None:
    """Put all panels on one scale. Shared axes would take time quadratic in their number."""
    across, up = (
        np.array([getattr(ax, name)() for ax in axes]) for name in ("get_xlim", "get_ylim")
    )
    for ax in axes:
        ax.set(xlim=(across.min(), across.max()), ylim=(up.min(), up.max()))
