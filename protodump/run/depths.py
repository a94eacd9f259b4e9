"""How the error grows from a model's inputs to its outputs."""

from collections.abc import Mapping

from protodump.analysis.graph.flow import Vertex
from protodump.analysis.graph.layers import repeat_of
from protodump.compare.changes.run_results import Reached
from protodump.run.feeding.ports import value_name
from protodump.run.side_run import SideRun
from protodump.run.value_pairing import ValuePair


def errors_by_depth(new: SideRun, pairs: Mapping[str, ValuePair]) -> list[Reached]:
    """Shapes and masks agree whatever went wrong before them, and a loose pair may be none. Both are left out."""
    outputs = {value_name(output) for output in new.analysis.main.outputs}

    def is_telling(name: str) -> bool:
        pair, value = pairs[name], new.values[name]
        return name in outputs or (pair.is_sure and not pair.is_loose and value.is_float and value.is_distinctive)

    found = []
    for node in new.nodes:
        errors = [pairs[name].error for name in node.outputs if name in pairs and is_telling(name)]
        if errors:
            found.append(Reached(node, _layer(new, node), max(errors, key=lambda error: error.size)))
    return found


def _layer(side: SideRun, node: Vertex) -> str:
    path = side.analysis.layers.of_node(node)
    steps = repeat_of(path) or path[:1]
    return steps[-1] if steps else ""
