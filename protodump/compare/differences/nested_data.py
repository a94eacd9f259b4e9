"""Where two pieces of nested data differ. All such data goes through DeepDiff, here.

    {items: [{name: tea}, {name: jam}]}
    {items: [{name: jam}, {name: tea, count: 2}]}

gives `.items order` and `.items[1].count` where entries may move, and otherwise a difference at each place.
"""

from collections.abc import Hashable
from typing import Any

from deepdiff import DeepDiff

from protodump.compare.nodes.keys import take_equals

DataPath = list[str | int]
_DataDifference = tuple[DataPath, str, Any, Any]  # a place, what about it, and the two values
# A longer list of numbers or strings is one value, since each item costs DeepDiff much time.
_MOST_ITEMS = 1000


def nested_differences(old: Any, new: Any, entries_may_move: bool) -> list[tuple[str, Any, Any]]:
    """Paths such as `.nodes[3].name`, with the two values there. Unequal data gives at least one."""
    found = _differences(old, new, entries_may_move)
    found.sort(key=lambda each: [(isinstance(step, str), step) for step in each[0]])
    return [(_path(steps) + what, before, after) for steps, what, before, after in found] or [("", old, new)]


def _path(steps: DataPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def _differences(old: Any, new: Any, entries_may_move: bool) -> list[_DataDifference]:
    guide = _Guide(entries_may_move)
    options: Any = {"ignore_private_variables": False, "threshold_to_diff_deeper": 0, "zip_ordered_iterables": True}
    tree = DeepDiff(old, new, view="tree", custom_operators=[guide], **options)
    for kind, levels in tree.items():
        for level in levels:
            before = None if kind.endswith("_item_added") else level.t1
            after = None if kind.endswith("_item_removed") else level.t2
            guide.found.append((level.path(output_format="list"), "", before, after))
    return guide.found


class _Guide:
    """A DeepDiff operator. It keeps DeepDiff out of equal parts, and lines up entries that moved."""

    def __init__(self, entries_may_move: bool) -> None:
        self._entries_may_move = entries_may_move
        self.found: list[_DataDifference] = []

    def match(self, level: Any) -> bool:
        return True

    def normalize_value_for_hashing(self, parent: Any, obj: Any) -> Any:
        return obj

    def give_up_diffing(self, level: Any, diff_instance: Any) -> bool:
        old, new = level.t1, level.t2
        if old == new:
            return True
        if not (isinstance(old, list) and isinstance(new, list)):
            return False
        steps = level.path(output_format="list")
        are_entries = [isinstance(item, dict) for item in (*old, *new)]
        if self._entries_may_move and all(are_entries):
            self._compare_entries(steps, old, new)
            return True
        is_one_value = len(are_entries) > _MOST_ITEMS and not any(are_entries)
        if is_one_value:
            self.found.append((steps, "", old, new))
        return is_one_value

    def _compare_entries(self, steps: DataPath, old: list[Any], new: list[Any]) -> None:
        olds, news = list(enumerate(old)), list(enumerate(new))
        pairs = take_equals(olds, news, lambda each: (each[0], repr(each[1])))
        pairs += take_equals(olds, news, lambda each: repr(each[1]))
        pairs += take_equals(olds, news, lambda each: _name(each[1]))
        pairs += take_equals(olds, news, lambda each: each[0])
        self.found += [([*steps, at], "", entry, None) for at, entry in olds]
        self.found += [([*steps, at], "", None, entry) for at, entry in news]
        for (_, before), (at, after) in pairs:
            inner = _differences(before, after, True) if before != after else []
            self.found += [([*steps, at, *deeper], what, one, other) for deeper, what, one, other in inner]
        old_order = [entry for entry, _ in sorted(pairs, key=lambda pair: pair[0][0])]
        new_order = [entry for entry, _ in sorted(pairs, key=lambda pair: pair[1][0])]
        if old_order != new_order:
            self.found.append((steps, " order", _labels(old_order), _labels(new_order)))


def _name(entry: dict[str, Any]) -> Hashable:
    names = (entry.get(key) for key in ("name", "key", "id"))
    return next((name for name in names if isinstance(name, str | int)), None)


def _labels(entries: list[tuple[int, Any]]) -> list[Any]:
    """Their names if those tell them apart, and otherwise their old places."""
    names = [_name(entry) for _, entry in entries]
    return names if None not in names and len(set(names)) == len(names) else [at for at, _ in entries]
