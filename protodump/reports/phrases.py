"""A group of changes, put into words."""

from dataclasses import dataclass, field

from protodump.compare.changes.change import Change
from protodump.reports.lines import Span


@dataclass
class Wording:
    title: list[Span]
    places: list[str] = field(default_factory=list)
    details: list[list[Span]] = field(default_factory=list)
    remark: list[Span] = field(default_factory=list)  # follows the title, and is no part of the summary
    has_count: bool = False  # the title says how many

    @property
    def detail_texts(self) -> list[str]:
        lines = [self.remark, *self.details]
        return ["".join(span.text for span in line).removeprefix(", ") for line in lines if line]

    @property
    def summary(self) -> str:
        return "".join(span.text for span in self.title)


def in_graph(change: Change, name: str) -> str:
    return f"{change.graph} > {name}" if change.graph and name else name or change.graph
