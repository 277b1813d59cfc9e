"""Errors that carry more than a message."""


class RowError(ValueError):
    """One example cannot be used. The command line turns its row into a line number."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(int(row), problem)
        self.row = int(row)
        self.problem = problem

    def __str__(self) -> str:
        return f"Row {self.row} {self.problem}"
