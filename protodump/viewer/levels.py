"""What an open group shows: its children, and the links between them.

A link stands for all the arrows from one child to another. One that reaches an open group goes on inside it from an
entry on the top of its frame, and one that leaves comes from an exit on the bottom. So each level is laid out alone,
and opening a group moves things apart without ever reordering them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from protodump.viewer.groups import LayerGroup, owners
from protodump.viewer.layout import Arc, Problem
from protodump.viewer.scenes import Arrow, Mark

# The arrows that pass through each entry or exit, by the boxes that they come from.
_Doors = dict[frozenset[int], list[Arrow]]


@dataclass
class Bundle:
    """Its ends are points of a level: the children, then the entries, then the exits."""

    source: int
    user: int
    arrows: list[Arrow]
    exit: int | None = None  # by which it leaves its source, if that is a group
    entry: int | None = None

    @property
    def origins(self) -> frozenset[int]:
        return frozenset(each.source for each in self.arrows)

    @property
    def style(self) -> str:
        marks: set[Mark | None] = {each.mark for each in self.arrows}
        mark = marks.pop() if len(marks) == 1 else None
        control = "control" if all(arrow.is_control for arrow in self.arrows) else None
        return " ".join(filter(None, [mark, control]))


@dataclass
class Level:
    group: LayerGroup
    entries: int
    exits: int
    bundles: list[Bundle]

    def problem(self) -> Problem:
        trunks: dict[object, int] = {}
        links = [
            Arc(each.source, each.user, trunks.setdefault((each.source, each.exit, each.style), len(trunks)))
            for each in self.bundles
        ]
        return Problem(len(self.group.children), self.entries, self.exits, links)


def levels_of(root: LayerGroup) -> Iterator[Level]:
    return _levels(root, root.scene.drawn_arrows, {}, {})


def _levels(group: LayerGroup, inner: list[Arrow], entries: _Doors, exits: _Doors) -> Iterator[Level]:
    owner, count = owners(group.children), len(group.children)
    between: dict[tuple[int, int], list[Arrow]] = {}
    for arrow in inner:
        between.setdefault((owner[arrow.source], owner[arrow.user]), []).append(arrow)
    for point, arrows in enumerate(entries.values(), count):
        for arrow in arrows:
            between.setdefault((point, owner[arrow.user]), []).append(arrow)
    for point, arrows in enumerate(exits.values(), count + len(entries)):
        for arrow in arrows:
            between.setdefault((owner[arrow.source], point), []).append(arrow)
    bundles = [Bundle(source, user, arrows) for (source, user), arrows in between.items() if source != user]

    groups = {at: child for at, child in enumerate(group.children) if isinstance(child, LayerGroup)}
    inner_entries: dict[int, _Doors] = {at: {} for at in groups}
    inner_exits: dict[int, _Doors] = {at: {} for at in groups}
    for bundle in bundles:
        if bundle.source in groups:
            bundle.exit = _pass_through(inner_exits[bundle.source], bundle)
        if bundle.user in groups:
            bundle.entry = _pass_through(inner_entries[bundle.user], bundle)
    yield Level(group, len(entries), len(exits), bundles)
    for at, child in groups.items():
        yield from _levels(child, between.get((at, at), []), inner_entries[at], inner_exits[at])


def _pass_through(doors: _Doors, bundle: Bundle) -> int:
    origins = bundle.origins
    doors.setdefault(origins, []).extend(bundle.arrows)
    return list(doors).index(origins)
