"""Rows and positions for a graph's boxes. All use of fast-sugiyama, and its guards, is in this file."""

from typing import NamedTuple

from protodump.base.errors import ProtodumpError
from protodump.base.guards import Failure
from protodump.base.isolation import Isolated
from protodump.base.union import Union
from protodump.viewer.spacing import space

PITCH = 200  # between the centres of neighbouring boxes
_BEND_WIDTH = 16.0  # for an edge that passes through a row
# Longer edges are drawn as stubs: they are few, and would make most of the layout's work.
_LONGEST_EDGE = 40
# Past this many boxes and bends, the engine takes too long and a plain layout stands in.
_MOST_FOR_ENGINE = 30_000
_MOST_FOR_TRANSPOSING = 4_000
_ENGINE_SECONDS = 12
_SHELF = 8 * PITCH

Pair = tuple[int, int]


class Layout(NamedTuple):
    x: list[int]
    row: list[int]
    bends: dict[Pair, list[int]]  # an edge's x in each row that it passes. An edge that is absent is a stub


def require_engine() -> None:
    try:
        import fast_sugiyama  # noqa: F401
    except ImportError:
        raise ProtodumpError(
            "drawing needs the html extra; in protodump's folder run `pip install '.[html]'`,"
            " or anywhere `pip install fast-sugiyama`"
        ) from None


def lay_out(graphs: list[tuple[int, list[Pair]]]) -> list[Layout]:
    """Each graph is a number of boxes and its edges. The engine can abort or hang, so it runs apart."""
    require_engine()
    layouts = Isolated(_lay_out_all, lambda: (graphs, True), _ENGINE_SECONDS).result()
    return _lay_out_all(graphs, use_engine=False) if isinstance(layouts, Failure) else layouts


def _lay_out_all(graphs: list[tuple[int, list[Pair]]], use_engine: bool) -> list[Layout]:
    return [_lay_out(size, edges, use_engine) for size, edges in graphs]


def _lay_out(size: int, edges: list[Pair], use_engine: bool) -> Layout:
    order = _topological(size, edges)
    place = {box: at for at, box in enumerate(order)}
    # The engine needs a simple acyclic graph: no self-loops or duplicates, and back edges reversed.
    forward = sorted({(a, b) if place[a] < place[b] else (b, a) for a, b in edges if a != b})
    ranks = _ranks(order, forward)
    union: Union[int] = Union()
    kept = []
    for a, b in sorted(forward, key=lambda edge: ranks[edge[1]] - ranks[edge[0]]):
        if ranks[b] - ranks[a] <= _LONGEST_EDGE or union.root(a) != union.root(b):
            union.join(a, b)
            kept.append((a, b))
    # Components go to the engine one by one, since it reuses its ids for bends across them.
    components: dict[int, tuple[list[int], list[Pair]]] = {}
    for box in range(size):
        components.setdefault(union.root(box), ([], []))[0].append(box)
    for edge in sorted(kept):
        components[union.root(edge[0])][1].append(edge)
    layout = Layout([0] * size, [0] * size, {})
    left = top = bottom = 0
    for boxes, inner in sorted(components.values(), key=lambda each: -len(each[0])):
        work = len(boxes) + sum(ranks[b] - ranks[a] - 1 for a, b in inner)
        if use_engine and inner and work <= _MOST_FOR_ENGINE:
            _by_engine(boxes, inner, work, layout)
        else:
            _plainly(boxes, inner, ranks, layout)
        if left > _SHELF:
            left, top = 0, bottom + 1
        left = _shift(boxes, inner, left, top, layout) + PITCH
        bottom = max(bottom, *(layout.row[box] for box in boxes))
    layout.bends.update(
        {(a, b): layout.bends[b, a][::-1] for a, b in edges if (b, a) in layout.bends and (a, b) not in layout.bends}
    )
    return layout


def _topological(size: int, edges: list[Pair]) -> list[int]:
    """Depth first along the edges, so that the edge that closes a loop is the one that points back."""
    users: list[list[int]] = [[] for _ in range(size)]
    for a, b in edges:
        users[a].append(b)
    fed, seen, finished = {b for _, b in edges}, [False] * size, []
    for root in sorted(range(size), key=lambda box: box in fed):
        stack = [] if seen[root] else [(root, iter(users[root]))]
        seen[root] = True
        while stack:
            user = next((each for each in stack[-1][1] if not seen[each]), None)
            if user is None:
                finished.append(stack.pop()[0])
            else:
                seen[user] = True
                stack.append((user, iter(users[user])))
    return finished[::-1]


def _ranks(order: list[int], edges: list[Pair]) -> list[int]:
    sources: list[list[int]] = [[] for _ in order]
    users: list[list[int]] = [[] for _ in order]
    for a, b in edges:
        sources[b].append(a)
        users[a].append(b)
    ranks = [0] * len(order)
    for box in order:
        ranks[box] = max((ranks[source] + 1 for source in sources[box]), default=0)
    for box in reversed(order):
        if users[box] and len(users[box]) >= len(sources[box]):
            ranks[box] = min(ranks[user] for user in users[box]) - 1
    return ranks


def _by_engine(boxes: list[int], edges: list[Pair], work: int, layout: Layout) -> None:
    from fast_sugiyama import from_edges

    # Sorted integers, since the wrapper numbers whatever it is given through a set.
    ids = {box: at for at, box in enumerate(boxes)}
    ((placed, _, _, segments),) = from_edges(
        [(ids[a], ids[b]) for a, b in edges],
        vertex_spacing=PITCH,
        dummy_vertices=True,
        transpose=work <= _MOST_FOR_TRANSPOSING,
        check_layout=False,
    )
    points = {int(vertex): point for vertex, point in placed}
    rows = {y: row for row, y in enumerate(sorted({y for _, y in points.values()}, reverse=True))}
    # Only the engine's order is kept: its positions spread wide, and let boxes overlap now and then.
    ordered: list[list[int]] = [[] for _ in rows]
    for vertex, (_, y) in sorted(points.items(), key=lambda each: each[1]):
        ordered[rows[y]].append(vertex)
    links = [(int(a), int(b)) for a, b in segments or ()]
    widths = {vertex: PITCH if vertex < len(boxes) else _BEND_WIDTH for vertex in points}
    xs = {vertex: round(x) for vertex, x in space(ordered, widths, links, len(boxes)).items()}
    for at, box in enumerate(boxes):
        layout.x[box], layout.row[box] = xs[at], rows[points[at][1]]
    onward = {a: b for a, b in links if a >= len(boxes)}
    for start, step in (link for link in links if link[0] < len(boxes)):
        bends = []
        while step >= len(boxes):
            bends.append(xs[step])
            step = onward[step]
        layout.bends[boxes[start], boxes[step]] = bends


def _plainly(boxes: list[int], edges: list[Pair], ranks: list[int], layout: Layout) -> None:
    """Each row in the order given. Only short edges are drawn, since nothing makes room for the others."""
    first, filled = min(ranks[box] for box in boxes), dict[int, int]()
    for box in boxes:
        row = layout.row[box] = ranks[box] - first
        layout.x[box] = PITCH * filled.get(row, 0)
        filled[row] = filled.get(row, 0) + 1
    layout.bends.update({(a, b): [] for a, b in edges if ranks[b] - ranks[a] == 1})


def _shift(boxes: list[int], edges: list[Pair], left: int, top: int, layout: Layout) -> int:
    """Move a component into place, and return the x of its rightmost point."""
    routes = [layout.bends[edge] for edge in edges if edge in layout.bends]
    xs = [*(layout.x[box] for box in boxes), *(x for route in routes for x in route)]
    offset = left - min(xs)
    for box in boxes:
        layout.x[box] += offset
        layout.row[box] += top
    for route in routes:
        route[:] = [x + offset for x in route]
    return max(xs) + offset
