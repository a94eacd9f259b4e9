"""Stack the repeats of a layer. One that is built or changed unlike the others stays out, so that it is seen.

layer.0  layer.1  layer.2  layer.3*  layer.4        layer.0–2 ×3   layer.3*   layer.4
attn.0  ffn.0  attn.1  ffn.1  attn.2  ffn.2         attn.0 … ffn.2 ×3
"""

import itertools
import re
from collections.abc import Hashable
from statistics import median

from protodump.viewer.groups import GroupKind, Item, LayerGroup
from protodump.viewer.likeness import Likeness
from protodump.viewer.scenes import Scene

_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})\Z")
_LEAST_REPEATS, _LONGEST_PERIOD = 3, 12
# A repeat stands out when its error is this many times the usual one.
_OUTLIER = 3
_MOST_RANGES = 4


def stacked(scene: Scene, likeness: Likeness, children: list[Item]) -> list[Item]:
    keys = _keys(scene, likeness, children)
    found: list[Item] = []
    at = 0
    while at < len(children):
        period, repeats = _repetition(keys, at) if _stem(children[at]) is not None else (1, 1)
        run = children[at : at + period * repeats]
        found.append(_stack(scene, run, period) if repeats > 1 else run[0])
        at += len(run)
    return found


def _stem(item: Item) -> str | None:
    """The name of a numbered layer, without its number."""
    match = _NUMBERED.match(item.name) if isinstance(item, LayerGroup) else None
    return match[1] if match else None


def _keys(scene: Scene, likeness: Likeness, children: list[Item]) -> list[Hashable]:
    """Equal for children that may share a stack."""
    if sum(_stem(child) is not None for child in children) < _LEAST_REPEATS:
        return list(children)
    errors: dict[str | None, list[float]] = {}
    for child in children:
        if isinstance(child, LayerGroup) and child.heat:
            errors.setdefault(_stem(child), []).append(child.heat.size)
    usual = {stem: median(sizes) for stem, sizes in errors.items()}

    def key(child: Item) -> Hashable:
        if isinstance(child, int):
            box = scene.boxes[child]
            return likeness.of([box]) if box.op and not box.mark else child
        stem = _stem(child)
        if stem is None or child.piece or (child.heat and child.heat.size > _OUTLIER * usual[stem]):
            return child
        return stem, child.parameters, likeness.of(child.boxes), frozenset(child.marks.items()), child.heat is None

    return [key(child) for child in children]


def _repetition(keys: list[Hashable], start: int) -> tuple[int, int]:
    """The length of the shortest pattern that repeats from here, and how often it comes."""
    for period in range(1, _LONGEST_PERIOD + 1):
        pattern, repeats = keys[start : start + period], 1
        while keys[start + repeats * period : start + (repeats + 1) * period] == pattern:
            repeats += 1
        if repeats >= _LEAST_REPEATS:
            return period, repeats
    return 1, 1


def _stack(scene: Scene, run: list[Item], period: int) -> LayerGroup:
    rounds = [run[at : at + period] for at in range(0, len(run), period)]
    children = [each[0] if period == 1 else LayerGroup(GroupKind.FOLD, scene, each, span_name(each)) for each in rounds]
    return LayerGroup(GroupKind.STACK, scene, children, span_name(run), repeats=len(rounds))


def span_name(items: list[Item]) -> str:
    """layer.0–5, or conv … head. Nothing if there is no layer among them."""
    layers = [each for each in items if isinstance(each, LayerGroup) and each.kind != GroupKind.FOLD]
    if len(layers) < 2:
        return f"{layers[0].name} …" if layers else ""
    stem = _stem(layers[0])
    if stem is not None and all(each.kind == GroupKind.LAYER and _stem(each) == stem for each in layers):
        return stem + _ranges([layer.name.removeprefix(stem) for layer in layers])
    return f"{layers[0].name} … {layers[-1].name}"


def _ranges(numbers: list[str]) -> str:
    """0–2, 5. The dataflow may visit them in any order, and leave some out."""
    spelled = {int(number): number for number in numbers}
    ranges = []
    for _, places in itertools.groupby(enumerate(sorted(spelled)), lambda place: place[1] - place[0]):
        run = [spelled[number] for _, number in places]
        ranges.append(f"{run[0]}–{run[-1]}" if len(run) > 1 else run[0])
    if len(ranges) > _MOST_RANGES:
        ranges[2:-1] = ["…"]
    return ", ".join(ranges)
