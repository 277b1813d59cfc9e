"""What every picture needs: a figure, and text that is safe to draw."""

from typing import Any

from matplotlib.figure import Figure


def new_figure() -> Figure:
    """Return a figure that pyplot can show."""
    from matplotlib import pyplot  # Only where the caller brings no figure, as it picks a screen.

    return pyplot.figure(layout="constrained")


def literal(label: Any, most: int = 18) -> str:
    """Return users' text on one short line, with nothing that matplotlib takes for a formula."""
    text = "".join(each if each.isprintable() else " " for each in str(label))
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")
