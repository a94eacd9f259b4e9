"""The rows of a level, and the order within each. All use of fast-sugiyama, and its guards, is in this file."""

import itertools
from typing import NamedTuple

from protodump.base import extras
from protodump.base.errors import ProtodumpError
from protodump.base.guards import Failure
from protodump.base.isolation import Isolated
from protodump.base.union import Union

# Past this many points, the engine takes too long and the order stays as it comes.
_MOST_FOR_ENGINE = 1_500
_ENGINE_SECONDS = 12
_SHELF = 3  # boxes in a row, of those that have no links

PointPair = tuple[int, int]


class Arc(NamedTuple):
    source: int
    user: int
    trunk: int  # links with the same trunk run together until they part


class Problem(NamedTuple):
    """Points are numbered: the children in dataflow order, then the entries, then the exits."""

    children: int
    entries: int
    exits: int
    links: list[Arc]


class Layout(NamedTuple):
    rows: list[list[int]]  # entries are the first, and exits the last. Points past the exits are bends
    routes: list[list[int]]  # for each link, its point in each row from its source to its user


def require_engine() -> None:
    if not extras.HTML.is_installed:
        raise ProtodumpError(f"drawing {extras.HTML.advice}")
    # Here, so that each fork that lays a graph out has it already.
    import fast_sugiyama  # noqa: F401


def lay_out(problems: list[Problem]) -> list[Layout]:
    """The engine can abort or hang, so it runs apart."""
    require_engine()
    layouts = Isolated(_lay_out_all, lambda: (problems, True), _ENGINE_SECONDS).result()
    return _lay_out_all(problems, use_engine=False) if isinstance(layouts, Failure) else layouts


def _lay_out_all(problems: list[Problem], use_engine: bool) -> list[Layout]:
    return [_lay_out(each, use_engine) for each in problems]


def _lay_out(problem: Problem, use_engine: bool) -> Layout:
    row_of = _rows(problem)
    last_row = max(row_of, default=0) + 1
    row_of += [0] * problem.entries + [last_row] * problem.exits
    bends: dict[PointPair, int] = {}
    routes = []
    for source, user, trunk in problem.links:
        passed = range(row_of[source], row_of[user], 1 if row_of[user] > row_of[source] else -1)[1:]
        for row in passed:
            if bends.setdefault((trunk, row), len(row_of)) == len(row_of):
                row_of.append(row)
        routes.append([source, *(bends[trunk, row] for row in passed), user])
    # The engine needs a simple acyclic graph: no duplicates, and every step downwards.
    steps = {(a, b) if row_of[a] < row_of[b] else (b, a) for route in routes for a, b in itertools.pairwise(route)}
    rows: list[list[int]] = [[] for _ in range(last_row + 1)]
    for points, inner in _components(len(row_of), sorted(steps)):
        has_choice = len({row_of[each] for each in points}) < len(points) <= _MOST_FOR_ENGINE
        ordered = _left_to_right(points, inner) if use_engine and has_choice else points
        for point in ordered:
            rows[row_of[point]].append(point)
    return Layout(_mirrored_if_backwards(rows, problem.children), routes)


def _mirrored_if_backwards(rows: list[list[int]], children: int) -> list[list[int]]:
    """A mirror image has as few crossings, so take the one in which more children read from left to right."""
    neighbours = [pair for row in rows for pair in itertools.pairwise(each for each in row if each < children)]
    is_backwards = 2 * sum(left > right for left, right in neighbours) > len(neighbours)
    return [row[::-1] for row in rows] if is_backwards else rows


def _rows(problem: Problem) -> list[int]:
    """Each child's row, from 1. A link to an earlier child closes a loop, and counts as if it ran the other way."""
    count = problem.children
    sources: list[set[int]] = [set() for _ in range(count)]
    users: list[set[int]] = [set() for _ in range(count)]
    for first, second in (sorted(link[:2]) for link in problem.links):
        if second < count:
            sources[second].add(first)
            users[first].add(second)
    rows = [1] * count
    for child in range(count):
        rows[child] = max((rows[source] + 1 for source in sources[child]), default=1)
    for child in reversed(range(count)):
        if users[child] and len(users[child]) > len(sources[child]):
            rows[child] = min(rows[user] for user in users[child]) - 1
    linked = {end for link in problem.links for end in link[:2] if end < count}
    shelf = max((rows[child] for child in linked), default=0) + 1
    for at, child in enumerate(each for each in range(count) if each not in linked):
        rows[child] = shelf + at // _SHELF
    return rows


def _components(count: int, steps: list[PointPair]) -> list[tuple[list[int], list[PointPair]]]:
    """They go to the engine one by one, since it reuses its ids across them."""
    union: Union[int] = Union()
    for step in steps:
        union.join(*step)
    found: dict[int, tuple[list[int], list[PointPair]]] = {}
    for point in range(count):
        found.setdefault(union.root(point), ([], []))[0].append(point)
    for step in steps:
        found[union.root(step[0])][1].append(step)
    return list(found.values())


def _left_to_right(points: list[int], steps: list[PointPair]) -> list[int]:
    """Every step spans one row, so the engine finds the same rows, and its order in them has few crossings."""
    from fast_sugiyama import from_edges

    # Sorted integers, since the wrapper numbers whatever it is given through a set.
    ids = {point: at for at, point in enumerate(points)}
    ((placed, *_),) = from_edges([(ids[a], ids[b]) for a, b in steps], check_layout=False)
    xs = {int(vertex): x for vertex, (x, _) in placed}
    return sorted(points, key=lambda point: xs[ids[point]])
