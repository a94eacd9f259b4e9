"""Where long work says how far it has come. The command line draws it; nothing else reads it."""


class Progress:
    def __init__(self) -> None:
        self.stage = "Working"
        self.total: int | None = None
        self.done = 0

    def begin(self, stage: str, total: int | None = None) -> None:
        self.stage, self.total, self.done = stage, total, 0

    def advance(self, amount: int = 1) -> None:
        self.done += amount


progress = Progress()
