"""Choosing rows so that the nearest of them labels every training row correctly.

Solvers take a ``Sample`` and return a frozen result. They reach rows only through
scans, and know nothing of scikit-learn or of printing.
"""

from fewpoints.condensing.condense import METHODS, Selection, condense

__all__ = ["METHODS", "Selection", "condense"]
