"""Put the children of a group in dataflow order. Any run of neighbours can then be one box without making a loop."""

import heapq
import math

from protodump.viewer.groups import Item, members_of, owners
from protodump.viewer.loops import loop_numbers
from protodump.viewer.scenes import Scene


class Dataflow:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._sources: list[list[int]] = [[] for _ in scene.boxes]
        for arrow in scene.drawn_arrows:
            self._sources[arrow.user].append(arrow.source)
        self._positions = self._walk()

    def _walk(self) -> dict[int, int]:
        """Depth first from the outputs, so that each box comes just before its first user, on either side."""
        boxes = self._scene.boxes
        positions: dict[int, int] = {}
        seen: set[int] = set()
        for root in sorted(range(len(boxes)), key=lambda each: boxes[each].kind != "output"):
            stack = [] if root in seen else [(root, iter(self._sources[root]))]
            seen.add(root)
            while stack:
                source = next((each for each in stack[-1][1] if each not in seen), None)
                if source is None:
                    positions[stack.pop()[0]] = len(positions)
                else:
                    seen.add(source)
                    stack.append((source, iter(self._sources[source])))
        return positions

    def sources_off_loops(self) -> list[list[int]]:
        """Those of each box, but for any that lies on one of the model's own loops with it."""
        loops = loop_numbers(len(self._sources), (arrow[:2] for arrow in self._scene.drawn_arrows))
        return [
            [source for source in sources if loops[source] != loops[box]] for box, sources in enumerate(self._sources)
        ]

    def links(self, children: list[Item]) -> set[tuple[int, int]]:
        """Which child feeds which, by their positions."""
        owner = owners(children)
        pairs = ((owner.get(source, at), at) for box, at in owner.items() for source in self._sources[box])
        return {(source, user) for source, user in pairs if source != user}

    def _priority(self, item: Item) -> tuple[float, int]:
        members = members_of(item)
        middle = sorted(self._positions[each] for each in members)[len(members) // 2]
        box = self._scene.boxes[item] if isinstance(item, int) else None
        if box and box.is_source:
            return -1, middle
        if box and box.kind == "output":
            return math.inf, middle
        return middle, middle

    def ordered(self, children: list[Item]) -> list[Item]:
        """On a loop of the model's, the earliest child goes first."""
        children = sorted(children, key=self._priority)
        users: list[list[int]] = [[] for _ in children]
        awaited = [0] * len(children)
        for source, user in self.links(children):
            users[source].append(user)
            awaited[user] += 1
        ready = [at for at, count in enumerate(awaited) if not count]
        done: dict[int, None] = {}
        earliest = iter(range(len(children)))
        while len(done) < len(children):
            at = heapq.heappop(ready) if ready else next(each for each in earliest if each not in done)
            done[at] = None
            for user in users[at]:
                awaited[user] -= 1
                if not awaited[user] and user not in done:
                    heapq.heappush(ready, user)
        return [children[at] for at in done]
