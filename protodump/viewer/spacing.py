"""Place the points of each row, keeping their order: near their neighbours, and never overlapping."""

from statistics import median

# Down, then up, and down again; each pass follows the row that it has just placed.
_PASSES = (1, -1, 1)
# Lets an edge run straight past boxes, which give way to it.
_BEND_WEIGHT = 2.0


def space(
    rows: list[list[int]], widths: dict[int, float], links: list[tuple[int, int]], boxes: int
) -> dict[int, float]:
    """The x of each point. Points from `boxes` up are the bends of edges; each link points down."""
    neighbours: dict[int, dict[int, list[int]]] = {1: {}, -1: {}}
    for upper, lower in links:
        neighbours[1].setdefault(lower, []).append(upper)
        neighbours[-1].setdefault(upper, []).append(lower)
    x = dict.fromkeys(widths, 0.0)
    for direction in _PASSES:
        for row in rows[::direction]:
            leads = [neighbours[direction].get(point) for point in row]
            wanted = [
                median(x[each] for each in lead) if lead else x[point] for point, lead in zip(row, leads, strict=True)
            ]
            # A point with nothing to follow goes wherever its row has room.
            weights = [
                0.01 if not lead else _BEND_WEIGHT if point >= boxes else 1.0
                for point, lead in zip(row, leads, strict=True)
            ]
            x.update(zip(row, _nearest(wanted, weights, [widths[point] for point in row]), strict=True))
    return x


def _nearest(wanted: list[float], weights: list[float], widths: list[float]) -> list[float]:
    """Least squares under the order: points that would overlap are pooled and move as one."""
    offsets, edge = [], 0.0
    for width in widths:
        offsets.append(edge + width / 2)
        edge += width
    pools: list[tuple[float, float, int]] = []
    for target, weight, offset in zip(wanted, weights, offsets, strict=True):
        shift, count = target - offset, 1
        while pools and pools[-1][0] > shift:
            other_shift, other_weight, other_count = pools.pop()
            shift = (shift * weight + other_shift * other_weight) / (weight + other_weight)
            weight, count = weight + other_weight, count + other_count
        pools.append((shift, weight, count))
    shifts = [shift for shift, _, count in pools for _ in range(count)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]
