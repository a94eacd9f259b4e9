"""Replace every inner name and shuffle every order, using the formats' own classes and not protodump's."""

import re


def copy_of(message):
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def shuffle(repeated, rng):
    items = [copy_of(item) for item in repeated]
    rng.shuffle(items)
    del repeated[:]
    repeated.extend(items)


class Renamer(dict):
    def __init__(self, rng, kept=()):
        super().__init__({name: name for name in ("", *kept)})
        self.rng = rng

    def __missing__(self, name):
        self[name] = f"v{self.rng.getrandbits(48):x}"
        return self[name]


def onnx_graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            subgraphs = [attribute.g] if attribute.HasField("g") else attribute.graphs
            for inner in subgraphs:
                yield from onnx_graphs(inner)


def scramble_onnx(model, rng):
    """Returns the copy and the new name of each old one."""
    model = copy_of(model)
    stored = {tensor.name for tensor in model.graph.initializer} if model.ir_version < 4 else set()
    kept = {value.name for value in model.graph.input} - stored | {value.name for value in model.graph.output}
    names = Renamer(rng, kept)
    for function in model.functions:
        function.input[:] = [names[name] for name in function.input]
        function.output[:] = [names[name] for name in function.output]
    for graph in [graph for top in (model.graph, *model.functions) for graph in onnx_graphs(top)][::-1]:
        for node in graph.node:
            node.name = names[node.name] if node.name not in kept else names[f"node {node.name}"]
            node.input[:] = [names[name] for name in node.input]
            node.output[:] = [names[name] for name in node.output]
            shuffle(node.attribute, rng)
        named = [*graph.value_info]
        if hasattr(graph, "initializer"):
            named += [*graph.input, *graph.output, *graph.initializer]
            named += [sparse.values for sparse in graph.sparse_initializer]
        for part in named:
            part.name = names[part.name]
        for repeated in (graph.node, graph.value_info, *([graph.initializer] if hasattr(graph, "initializer") else [])):
            shuffle(repeated, rng)
    shuffle(model.functions, rng)
    return model, names


def tf_source(name):
    return name.lstrip("^").split(":")[0]


def tf_interface(graph):
    used = {tf_source(name) for node in graph.node for name in node.input}
    ends = {node.name for node in graph.node if node.name not in used and node.op != "Const"}
    return ends | {node.name for node in graph.node if node.op.startswith("Placeholder")}


def scramble_tf(graph, rng, kept=None):
    graph = copy_of(graph)
    names = Renamer(rng, tf_interface(graph) if kept is None else kept)

    def rename(reference):
        control, name, port = re.fullmatch(r"(\^?)([^:]*)(.*)", reference, re.DOTALL).groups()
        return control + names[name] + port

    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            node.name = names[node.name]
            node.input[:] = [rename(name) for name in node.input]
            if "_class" in node.attr:
                places = node.attr["_class"].list.s
                places[:] = [b"loc:@" + names[place[5:].decode()].encode() for place in places]
        shuffle(nodes, rng)
    for function in graph.library.function:
        for argument in function.signature.input_arg:
            argument.name = names[argument.name]
        for results in (function.ret, function.control_ret):
            for key in list(results):
                results[key] = rename(results[key])
    shuffle(graph.library.function, rng)
    return graph, names
