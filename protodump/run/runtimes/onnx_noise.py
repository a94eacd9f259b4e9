"""Make random ops draw the same noise on both sides. The runtime's generator depends on the node's seed alone."""

from collections.abc import Iterable, Mapping
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.compare.weights.pairing import Pairing

_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
_FLOAT, _INT = 1, 2
_SEEDS = 1 << 24  # a float holds these exactly


def _is_random(op: str, inputs: int) -> bool:
    return op in _RANDOM or (op == "Dropout" and inputs > 2)


def draws(node: Any) -> bool:
    return _is_random(node.op_type, len(node.input))


def seeds_of(pairing: Pairing, seed: int) -> tuple[dict[str, int], dict[str, int]]:
    """For each side, by the name of the node's output. Nodes that did not pair go by their order."""
    olds, news = _random_nodes(pairing.old), _random_nodes(pairing.new)
    pairs = [(each, pairing.forward[each]) for each in olds if each in pairing.forward]
    spare = (
        [each for each in olds if each not in pairing.forward],
        [each for each in news if each not in pairing.backward],
    )
    pairs += zip(*spare, strict=False)
    numbers = {each: at for at, each in enumerate((*olds, *news))}
    seeds = {each: (seed * 7919 + at + 1) % _SEEDS for each, at in numbers.items()}
    for old, new in pairs:
        stated = [
            each.value for vertex in (old, new) if vertex.node for each in vertex.node.attributes if each.name == "seed"
        ]
        is_usable = stated and isinstance(stated[0], int | float) and abs(stated[0]) < _SEEDS
        seeds[old] = seeds[new] = int(stated[0]) if is_usable else seeds[old]
    return {each.outputs[0]: seeds[each] for each in olds}, {each.outputs[0]: seeds[each] for each in news}


def _random_nodes(side: Analysis) -> list[Vertex]:
    vertices = side.all_vertices()
    return [each for each in vertices if each.outputs and _is_random(each.op, len(each.inputs))]


def plant_seeds(nodes: Iterable[Any], seeds: Mapping[str, int]) -> None:
    """A seed that a model states stays."""
    for node in nodes:
        if draws(node) and node.output and all(each.name != "seed" for each in node.attribute):
            seed = seeds.get(node.output[0], 0)
            fields = {"type": _INT, "i": seed} if node.op_type == "Dropout" else {"type": _FLOAT, "f": seed}
            node.attribute.add(name="seed", **fields)
