"""Find the loops among boxes or layers."""

from collections.abc import Iterable, Sequence

from protodump.compare.nodes.colours import strong_components


def loop_numbers(count: int, links: Iterable[tuple[int, int]]) -> Sequence[int]:
    """A number for each point, which it shares only with the points on a loop with it."""
    sources: list[list[tuple[int, int]]] = [[] for _ in range(count)]
    for source, user in links:
        sources[user].append((0, source))
    return strong_components(sources)
