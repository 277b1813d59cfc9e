"""The scikit-learn classes: each validates, calls one solver, and stores the result."""
