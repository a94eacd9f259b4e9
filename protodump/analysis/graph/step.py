"""What a tool may have done to a weight on the way from one model to another."""

from typing import NamedTuple


class Step(NamedTuple):
    kind: str  # for the JSON report, which knows the seven below
    words: str  # they complete "12 weights ..."

    @property
    def as_compared(self) -> str:
        return f"compared {self.words}" if self.words.startswith("with ") else f"compared as {self.words}"


JOINED = Step("joined", "joined")
SPLIT = Step("split", "split")
FOLDED = Step("folded", "folded")
RELAID = Step("relaid", "laid out for a processor")
COMPUTED = Step("computed", "worked out ahead")
TRANSPOSED = Step("transposed", "transposed")
MOVED = Step("moved", "as stored")
KINDS = [step.kind for step in (JOINED, SPLIT, FOLDED, RELAID, COMPUTED, TRANSPOSED, MOVED)]

# Those that more than one file offers.
NORM_FOLDED = Step(FOLDED.kind, "with a norm folded in")
SHIFTED_BY_ONE = Step(COMPUTED.kind, "shifted by 1")
GATES_REORDERED = Step(RELAID.kind, "with gates reordered")
GATES_NOT_REORDERED = "the gates are in PyTorch's order, and not in that of their op"
FACTORS_MOVED = Step(FOLDED.kind, "with factors moved between neighbours")
