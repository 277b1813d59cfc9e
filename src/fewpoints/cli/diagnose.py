"""What the ``diagnose`` command prints."""

import math
from collections.abc import Callable, Mapping

from fewpoints.compiled.jit import Array
from fewpoints.diagnosis import Diagnosis

_MOST_LISTED = 10


def _cells(found: Diagnosis) -> dict[str, str]:
    def marked(text: str, count: int) -> str:
        return text if count == found.n_rows else f"{text} (sample of {count:,})"

    size, density = found.n_sampled, found.density
    is_whole = size == found.n_rows
    at_least, at_most = ("", "") if is_whole else ("at least ", "at most ")
    margin = "none: one class" if found.margin == math.inf else f"{at_most}{found.margin:.4g}"
    return {
        "Leave-one-out 1-NN": marked(f"{found.accuracy:.2%}", found.n_queries),
        "Radius": marked(f"{found.radius:.4g}", size),
        "Margin": marked(margin, size) if found.margin else "0",
        "Conflicting duplicates": marked(f"{at_least}{len(found.conflicts):,} rows", size),
        "Triangles that fail": marked(
            f"{found.triangle_failures * 100:.3g}%", found.n_triangle_rows
        ),
        "Density dimension": str(density) + " (exact)" * density.is_exact,
        "Suspect labels": marked(f"{len(found.suspects):,} rows", size),
    }


def describe(found: Mapping[str, Diagnosis], labels: Array, locate: Callable[[int], str]) -> str:
    """Return the measures, and the first suspects under the most accurate distance."""
    lines = []
    for name, each in found.items():
        lines += [name, *(f"  {key + ':':24}{cell}" for key, cell in _cells(each).items()), ""]
    name, best = max(found.items(), key=lambda item: item[1].accuracy)
    if len(found) > 1:
        lines.append(f"The nearest row is right most often under {name}.")
    if len(best.suspects):
        count = min(len(best.suspects), _MOST_LISTED)
        lines.append(f"Worth a second look, under {name} ({count} of {len(best.suspects):,}):")
    for row, label in zip(best.suspects[:_MOST_LISTED], best.suggested_labels, strict=False):
        lines.append(f"  {locate(row)} is {str(labels[row])!r}, among rows of {str(label)!r}.")
    return "\n".join(lines).rstrip()
