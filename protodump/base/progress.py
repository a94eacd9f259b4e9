"""Where long work says how far it has come. The command line draws it; nothing else reads it."""

import contextlib
from collections.abc import Iterator


class Progress:
    def __init__(self) -> None:
        self.stage = "Reading"
        self.total: int | None = None
        self.done = 0

    def begin(self, stage: str, total: int | None = None) -> None:
        self.stage, self.total, self.done = stage, total, 0

    def advance(self, amount: int = 1) -> None:
        self.done += amount

    @contextlib.contextmanager
    def aside(self, stage: str, total: int) -> Iterator[None]:
        """For work in the midst of a stage, which then goes on."""
        before = self.stage, self.total, self.done
        self.begin(stage, total)
        try:
            yield
        finally:
            self.stage, self.total, self.done = before


progress = Progress()
