"""Name-free keys for vertices: hashes of what lies upstream, downstream or nearby.

    x → Relu → Relu → Relu → y

The three have one key of their own, but each has another past and another future, so three colours.

Links are summed, not listed, so that the order of unordered edges cannot matter. Slots are in the tags.
"""

from collections.abc import Sequence

Links = list[list[tuple[int, int]]]


def sweep(seeds: list[int], links: Links, order: Sequence[int], components: Sequence[int]) -> list[int]:
    """Hash each vertex with everything that its links lead to, in one pass however deep the graph.

    Within a cycle no vertex comes first, so there a link carries only its other end's seed.
    """
    colours = list(seeds)
    if isinstance(components, range):
        for vertex in order:
            total = 0
            for tag, other in links[vertex]:
                total += hash((tag, colours[other]))
            colours[vertex] = hash((seeds[vertex], total))
        return colours
    for vertex in order:
        total, own = 0, components[vertex]
        for tag, other in links[vertex]:
            total += hash((tag, seeds[other] if components[other] == own else colours[other]))
        colours[vertex] = hash((seeds[vertex], total))
    return colours


def widen(colours: list[int], ins: Links, outs: Links) -> list[int]:
    """Hash each vertex with its direct neighbours."""
    wider = []
    for colour, sources, users in zip(colours, ins, outs, strict=True):
        above = below = 0
        for tag, other in sources:
            above += hash((tag, colours[other]))
        for tag, other in users:
            below += hash((tag, colours[other]))
        wider.append(hash((colour, above, below)))
    return wider


def strong_components(ins: Links) -> Sequence[int]:
    """A number for each vertex: shared within a cycle, and otherwise greater than those of its sources."""
    size = len(ins)
    if all(source < vertex for vertex, links in enumerate(ins) for _, source in links):
        return range(size)
    # Tarjan's algorithm, with a stack of its own.
    component, entered, lowest = [-1] * size, [-1] * size, [0] * size
    waiting: list[int] = []
    clock = count = 0
    for root in range(size):
        stack = [(root, iter(ins[root]))] if entered[root] < 0 else []
        while stack:
            vertex, links = stack[-1]
            if entered[vertex] < 0:
                entered[vertex] = lowest[vertex] = clock
                clock += 1
                waiting.append(vertex)
            for _, source in links:
                if entered[source] < 0:
                    stack.append((source, iter(ins[source])))
                    break
                if component[source] < 0:
                    lowest[vertex] = min(lowest[vertex], entered[source])
            else:
                stack.pop()
                if stack:
                    lowest[stack[-1][0]] = min(lowest[stack[-1][0]], lowest[vertex])
                if lowest[vertex] == entered[vertex]:
                    while component[vertex] < 0:
                        component[waiting.pop()] = count
                    count += 1
    return component
