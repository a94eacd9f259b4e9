"""Lay the weights out by layer and by kind.

                  layers   0  1  2  3        A grid for each run of numbered layers, and a list of the rest.
attention.query.weight     ■  ■  ■  ■        A cell holds the numbers of its rows in the table: one or, where a
experts.*.up.weight        ■  ■  ■  ■        grid would have too many kinds, several.
"""

import re
from typing import NamedTuple

from protodump.analysis.graph.layers import Path, is_generated, parts_of, repeat_of
from protodump.base.json_text import Json
from protodump.compare.diff import Diff
from protodump.compare.grouping.naming import label_of
from protodump.model.text import escape
from protodump.viewer.tree import natural
from protodump.viewer.weight_rows import WeightRow, written_side

_MOST_GRIDS, _MOST_KINDS, _MOST_LAYERS = 12, 48, 400
_NUMBER = re.compile(r"[0-9]+")
_INDEX = re.compile(r"(?<=[._])[0-9]+(?=\.)")
_OTHERS = "others"


class _Cell(NamedTuple):
    layer: str
    kind: str
    row: int


def weight_map(diff: Diff, rows: list[WeightRow]) -> Json:
    families: dict[str, list[_Cell]] = {}
    for at, row in enumerate(rows):
        path, leaf = _path_and_leaf(diff, row)
        if repeat := repeat_of(path):
            family = ".".join([*repeat[:-1], _NUMBER.sub("*", repeat[-1])])
            cell = _Cell(".".join(_NUMBER.findall(repeat[-1])), ".".join([*path[len(repeat) :], leaf]), at)
            families.setdefault(family, []).append(cell)
    repeated = [name for name, cells in families.items() if 1 < len({cell.layer for cell in cells}) <= _MOST_LAYERS]
    largest = sorted(repeated, key=lambda name: -len(families[name]))[:_MOST_GRIDS]
    placed = {cell.row for name in largest for cell in families[name]}
    return {
        "grids": [_grid(name, families[name]) for name in repeated if name in largest],
        "others": [at for at in range(len(rows)) if at not in placed],
    }


def _path_and_leaf(diff: Diff, row: WeightRow) -> tuple[Path, str]:
    side, weight = written_side(diff, row)
    path = side.layers.of_weight(weight)
    if is_generated(weight.name):
        return path, "bias" if label_of(side, weight).endswith(" bias") else "weight"
    *_, holder, leaf = ("", *parts_of(weight.name.partition("/.")[0]))
    # In a list of parameters, it is the tensor itself that has the number.
    if leaf.isdecimal() and not repeat_of(path):
        return (*path, f"{holder}.{leaf}"), holder
    return path, leaf


def _grid(name: str, cells: list[_Cell]) -> Json:
    if len({cell.kind for cell in cells}) > _MOST_KINDS:
        cells = [cell._replace(kind=_INDEX.sub("*", cell.kind)) for cell in cells]
    kinds = sorted({cell.kind for cell in cells}, key=natural)[:_MOST_KINDS]
    layers = sorted({cell.layer for cell in cells}, key=natural)
    columns = {layer: at for at, layer in enumerate(layers)}
    lines: dict[str, list[list[int]]] = {kind: [[] for _ in layers] for kind in (*kinds, _OTHERS)}
    for cell in cells:
        lines.get(cell.kind, lines[_OTHERS])[columns[cell.layer]].append(cell.row)
    return {
        "name": escape(name),
        "layers": layers,
        "kinds": [{"name": escape(kind), "cells": line} for kind, line in lines.items() if any(line)],
    }
