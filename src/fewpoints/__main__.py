"""``python -m fewpoints``."""

from fewpoints.cli import main

main()
