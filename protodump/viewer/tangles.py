"""A layer is one box, so a path that leaves it and comes back would be drawn as a loop that the model does not have.

relu → conv → relu      One module is called twice, so it is drawn in two pieces.
act → Mul → act         Nothing says where Mul lies, so it is taken into act.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from protodump.viewer.dataflow import Dataflow
from protodump.viewer.loops import loop_numbers


class Cluster(NamedTuple):
    """The boxes that one child of a layer will hold."""

    step: str | None  # the inner layer's name, or None for a box by itself
    members: list[int]


class Tangles:
    def __init__(self, dataflow: Dataflow, is_guessed: Callable[[int], bool]) -> None:
        """`is_guessed` tells the boxes whose layer their own name does not say."""
        self._is_guessed = is_guessed
        self._sources = dataflow.sources_off_loops()
        self._users: list[list[int]] = [[] for _ in self._sources]
        for user, sources in enumerate(self._sources):
            for source in sources:
                self._users[source].append(user)

    def untangled(self, clusters: list[Cluster]) -> list[Cluster]:
        """The pieces of a layer come in dataflow order."""
        found: list[Cluster] = []
        for tangle in self._tangles(clusters):
            for rest in self._tangles(self._taken_in(tangle)):
                found += self._without_strays(self._pieces(rest))
        return found

    def _tangles(self, clusters: list[Cluster]) -> list[list[Cluster]]:
        """Those that feed each other in a circle are one tangle, and each of the others is its own."""
        if len(clusters) == 1:
            return [clusters]
        owner = {box: at for at, cluster in enumerate(clusters) for box in cluster.members}
        links = {(owner[source], at) for box, at in owner.items() for source in self._sources[box] if source in owner}
        found: dict[int, list[Cluster]] = {}
        for number, cluster in zip(loop_numbers(len(clusters), links), clusters, strict=True):
            found.setdefault(number, []).append(cluster)
        return list(found.values())

    def _taken_in(self, tangle: list[Cluster]) -> list[Cluster]:
        """A layer takes the boxes without one that lie on a way from it back to it."""
        if len(tangle) == 1:
            return tangle
        free = {members[0] for step, members in tangle if step is None and self._is_guessed(members[0])}
        layers, taken = [], set[int]()
        for step, members in tangle:
            if step is not None:
                between = _reached(members, self._users, free) & _reached(members, self._sources, free)
                free -= between
                taken |= between
                layers.append(Cluster(step, [*members, *sorted(between)]))
        return [cluster for cluster in tangle if cluster.step is None and cluster.members[0] not in taken] + layers

    def _pieces(self, tangle: list[Cluster]) -> list[Cluster]:
        """Go down the dataflow a cluster at a time. Where none can go whole, cut off as little as will lead on."""
        if len(tangle) == 1:
            return tangle
        owner = {box: at for at, cluster in enumerate(tangle) for box in cluster.members}
        awaited = {box: sum(source in owner for source in self._sources[box]) for box in owner}
        left = [len(cluster.members) for cluster in tangle]
        # For each cluster, the boxes that wait for nothing outside it, and those of them that others wait for.
        ready: list[set[int]] = [set() for _ in tangle]
        wanted: dict[int, list[int]] = {}

        def make_ready(pending: list[int]) -> None:
            for box in pending:
                at = owner[box]
                ready[at].add(box)
                if len(ready[at]) == left[at] or any(owner.get(user, at) != at for user in self._users[box]):
                    wanted.setdefault(at, []).append(box)
                for user in self._users[box]:
                    if owner.get(user) == at:
                        awaited[user] -= 1
                        if not awaited[user]:
                            pending.append(user)

        make_ready([box for box, count in awaited.items() if not count])
        pieces = []
        while wanted:
            at = min(wanted, key=lambda at: min(len(ready[at]), left[at] - len(ready[at])))
            ends = wanted.pop(at)
            is_whole = len(ready[at]) == left[at]
            piece = sorted(ready[at] if is_whole else {*ends, *_reached(ends, self._sources, ready[at])})
            ready[at].difference_update(piece)
            left[at] -= len(piece)
            pieces.append(Cluster(tangle[at].step, piece))
            freed = Counter(user for box in piece for user in self._users[box] if owner.get(user, at) != at)
            for user, count in freed.items():
                awaited[user] -= count
            make_ready([user for user in freed if not awaited[user]])
        return pieces

    def _without_strays(self, pieces: list[Cluster]) -> list[Cluster]:
        """A lesser piece that only guesses put in its layer is better drawn outside it."""
        largest = {piece.step: piece for piece in sorted(pieces, key=lambda piece: len(piece.members))}
        found = []
        for piece in pieces:
            if piece is not largest[piece.step] and all(map(self._is_guessed, piece.members)):
                found += [Cluster(None, [box]) for box in piece.members]
            else:
                found.append(piece)
        return found


def _reached(starts: Iterable[int], neighbours: list[list[int]], allowed: set[int]) -> set[int]:
    found: set[int] = set()
    pending = list(starts)
    while pending:
        fresh = allowed.intersection(neighbours[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found
