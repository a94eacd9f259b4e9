"""The data of a page, and what holds of every drawing."""

import json
import re
from graphlib import CycleError, TopologicalSorter

from protodump.viewer import folds


def data_of(page):
    data, sections = map(json.loads, re.findall(r'type="application/json">(.*?)</script>', page, re.DOTALL))
    return data | {"sections": sections}


def check_laws(data):
    """Each box is in the tree once, no level is crowded, and each arrow can be followed down along the links."""
    for scene in data["scenes"]:
        all_items, root = scene["items"], scene["root"]
        parents = {child: at for at, item in enumerate(all_items) for child in item.get("children", ())}
        assert sorted(child for item in all_items for child in item.get("children", ())) == [
            at for at in range(len(all_items)) if at != root
        ]
        assert all_items[root]["size"] == root
        if data["hasGraph"]:
            assert max(len(item["children"]) for item in all_items[root:]) <= folds.MOST_CHILDREN + 12
            reached = {source: set(_reached(all_items, parents, source)) for source, *_ in scene["arrows"]}
            for source, user, *mark in scene["arrows"]:
                is_left_out = mark == ["removed"] and "not drawn" in str(all_items[user].get("notes"))
                assert source == user or user in reached[source] or is_left_out
            _check_direction(scene)


def _check_direction(scene):
    arrows = scene["arrows"]
    if not any(_has_loop(arrow[:2] for arrow in arrows if arrow[2:] != [absent]) for absent in ("added", "removed")):
        for group in scene["items"][scene["root"] :]:
            row_of = {point: at for at, row in enumerate(group["rows"]) for point in row}
            assert all(row_of[link["route"][0]] < row_of[link["route"][-1]] for link in group["links"]), group["name"]


def _reached(all_items, parents, item, door=0):
    group = all_items[parents[item]]
    yield from _follow(all_items, parents, parents[item], group["children"].index(item), door)


def _follow(all_items, parents, number, point, door):
    group = all_items[number]
    count, entries = len(group["children"]), len(group["rows"][0])
    for link in group["links"]:
        end = link["route"][-1]
        if link["route"][0] != point or link.get("exit", 0) != door:
            continue
        if end >= count:
            yield from _reached(all_items, parents, number, end - count - entries)
        elif "children" in (user := all_items[group["children"][end]]):
            entry = len(user["children"]) + link.get("entry", 0)
            yield from _follow(all_items, parents, group["children"][end], entry, 0)
        else:
            yield group["children"][end]


def _has_loop(links):
    sorter = TopologicalSorter()
    for source, user in links:
        sorter.add(user, source)
    try:
        sorter.prepare()
    except CycleError:
        return True
    return False
