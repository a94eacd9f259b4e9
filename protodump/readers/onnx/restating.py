"""Restate a model in the terms of a newer opset, so that it can be compared with one that imports that.

    opset 11: Squeeze(x) axes=[0]      both become      Squeeze(x, [0])
    opset 13: Squeeze(x, [0])

The model is copied, never changed. changelog.py has the steps.
"""

from dataclasses import replace

from protodump.model.graph import Attribute, Function, Graph, Model, Node
from protodump.model.tensor import Tensor
from protodump.readers.onnx import changelog, opsets
from protodump.readers.onnx.draft import Draft, OtherModel
from protodump.readers.onnx.ranks import Ranks


def restated(model: Model, other: Model, ranks: Ranks, oldest: int, newest: int) -> Model:
    """`oldest` and `newest` are the versions that the two models span."""
    restater = _Restater(ranks, _habits(other), oldest, newest)

    def graph(original: Graph, function: Function | None) -> Graph:
        version = opsets.imports(model, function).get("")
        return original if version is None else restater.graph(original, version)

    functions = [replace(each, body=graph(each.body, each)) for each in model.functions]
    return replace(model, graph=model.graph and graph(model.graph, None), functions=functions)


def _habits(model: Model) -> OtherModel:
    nodes = list(model.nodes())
    flattened = {name for node in nodes if node.op == "Flatten" for name in node.outputs}
    sizes = {name: tensor.count for name, tensor in model.tensors()}
    group_norms = [node for node in nodes if node.op == "GroupNormalization" and len(node.inputs) > 1]
    return OtherModel(
        frozenset(node.op for node in nodes if flattened.intersection(node.inputs[:1])),
        any(
            each.name == "num_groups" and each.value == sizes.get(n.inputs[1])
            for n in group_norms
            for each in n.attributes
        ),
    )


class _Restater:
    def __init__(self, ranks: Ranks, other: OtherModel, oldest: int, newest: int) -> None:
        self._ranks, self._other = ranks, other
        tables = (changelog.UPGRADES, changelog.SPELLINGS)
        crossed = [key for table in tables for key in table if oldest < key[1] <= newest]
        self._ops, self._versions = {op for op, _ in crossed}, sorted({version for _, version in crossed})

    def graph(self, original: Graph, version: int) -> Graph:
        nodes: list[Node] = []
        constants: list[Tensor] = []
        replaced: set[str] = set()
        for node in original.nodes:
            if any(each.graphs() for each in node.attributes):
                node = replace(node, attributes=[self._attribute(each, version) for each in node.attributes])
            is_concerned = node.op in self._ops or version <= changelog.LAST_WITH_CONSUMED_INPUTS
            if not is_concerned or node.calls or opsets.canonical(node.domain) or node.constant:
                nodes.append(node)
                continue
            draft = self._draft(node, original, version)
            nodes += [draft.node, *draft.helpers]
            constants += [each for name, each in draft.constants.items() if name in draft.node.inputs]
            replaced.update(set(node.inputs) - set(draft.node.inputs))
        return _without_unread(replace(original, nodes=nodes, initializers=original.initializers + constants), replaced)

    def _attribute(self, attribute: Attribute, version: int) -> Attribute:
        graphs = [self.graph(each, version) for _, each in attribute.graphs()]
        if not graphs:
            return attribute
        return replace(attribute, value=graphs if attribute.kind.is_list else graphs[0])

    def _draft(self, node: Node, graph: Graph, own_version: int) -> Draft:
        draft = Draft(node, graph, self._ranks, self._other)
        draft.drop("consumed_inputs")
        for version in self._versions:
            if own_version < version and (upgrade := changelog.UPGRADES.get((draft.node.op, version))):
                upgrade(draft)
        for version in self._versions:
            if spell := changelog.SPELLINGS.get((draft.node.op, version)):
                spell(draft)
        return draft


def _without_unread(graph: Graph, replaced: set[str]) -> Graph:
    """Without the constants that only restated nodes read, and read no more."""
    if replaced:
        read = {name for each in graph.walk() for node in each.nodes for name in node.inputs}
        gone = replaced - read - {value.name for each in graph.walk() for value in (*each.inputs, *each.outputs)}
        graph.initializers = [each for each in graph.initializers if each.name not in gone]
        graph.nodes = [node for node in graph.nodes if not (node.constant and node.outputs[0] in gone)]
    return graph
