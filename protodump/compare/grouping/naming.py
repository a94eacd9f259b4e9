"""Give each change its layer, and the name that people know its subject by."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Constant, Vertex
from protodump.analysis.graph.layers import Path, is_generated, shared_path, text_of
from protodump.analysis.graph.usage import Purpose
from protodump.analysis.graph.weight import Weight
from protodump.compare.changes.change import NOWHERE, Place
from protodump.compare.changes.difference import Difference, Kind, Site, Subject
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category

_NEARLY_ALL = 0.8
_LEAST_IN_LAYER = 2


def label_of(side: Analysis, weight: Weight, path: Path | None = None) -> str:
    """Its name or, for one that an exporter made up, its layer."""
    # Where only the weights tell the layers, one that tells none would get its neighbour's.
    if weight.is_setting or not is_generated(weight.name) or side.ops.written_name(weight.name) == "":
        return weight.name
    path = side.layers.of_weight(weight) if path is None else path
    if not path:
        return weight.name
    if not side.is_parameter(weight):
        return side.layers.short(path) + (" scale" if "float" in weight.tensor.dtype else " zero point")
    is_bias = any(side.ops.usage(each, slot or 0, 1).purpose is Purpose.SHIFT for each, slot in weight.uses[:1])
    return side.layers.short(path) + (" bias" if is_bias else "")


class RewritePlace(NamedTuple):
    path: Path
    short: str  # empty where a node's own name says more
    is_whole_layer: bool


def places_of(pairing: Pairing, differences: Iterable[Difference]) -> dict[Difference, Place]:
    found = {}
    for difference in differences:
        if difference.subject == Subject.TENSOR:
            found[difference] = _place_of_tensor(pairing, difference)
        elif difference.sites and difference.subject in (Subject.NODE, Subject.VALUE):
            found[difference] = _place_of_node(pairing, difference)
        elif difference.target.label:
            found[difference] = Place(label=difference.target.label)
    return found


def by_whole_layers(pairing: Pairing, places: dict[Difference, Place]) -> dict[Difference, Place]:
    """In a file of weights, a tensor that comes or goes with all of its layer is known by that layer."""
    old_layers = _layers_of(pairing.old, {old for old, _ in pairing.weights})
    new_layers = _layers_of(pairing.new, {new for _, new in pairing.weights})
    found = {}
    for difference, place in places.items():
        if difference.subject == Subject.TENSOR and difference.is_added_or_removed:
            path, staying = place.paths[0], new_layers if difference.kind == Kind.ADDED else old_layers
            whole = next((path[:depth] for depth in range(1, len(path) + 1) if path[:depth] not in staying), ())
            found[difference] = place._replace(label=text_of(whole) or place.label)
    return found


def _layers_of(side: Analysis, weights: set[Weight]) -> set[Path]:
    paths = set(map(side.layers.of_weight, weights))
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}


def _place_of_tensor(pairing: Pairing, difference: Difference) -> Place:
    link, named = difference.link, []
    forms = (link.old, link.new) if link else (None, None)
    for side, weight, form in zip((pairing.old, pairing.new), difference.weights, forms, strict=True):
        if weight:
            named.append((side, weight, form.layer(side) if form else side.layers.of_weight(weight)))
    is_only_old_generated = is_generated(named[0][1].name) and not is_generated(named[-1][1].name)
    is_new_side_written = link.is_new_side_written if link else is_only_old_generated
    if is_new_side_written:
        named.reverse()
    path = next((own for _, _, own in named if own), ())
    user_labels: tuple[str, ...] = ()
    if difference.category == Category.ATTRIBUTE:
        user_labels = tuple(_place_of(pairing, site)[1] for site in difference.sites)
    return Place(text_of(path), label_of(*named[0]), user_labels, (path,))


def _place_of_node(pairing: Pairing, difference: Difference) -> Place:
    site = difference.sites[0]
    paths = tuple(pairing.side_of(vertex.flow).layers.of_node(vertex) for vertex in site if vertex)
    path, label = _place_of(pairing, site)
    return Place(text_of(path), label if difference.subject == Subject.NODE else "", paths=paths)


def _place_of(pairing: Pairing, site: Site) -> tuple[Path, str]:
    """A node's layer, and its name or, for one that an exporter made up, its layer and op."""
    sides = [(pairing.side_of(each.flow).layers, each) for each in site if each]
    # The new side's word counts, unless only the old side has one of its own.
    layers, vertex = next((each for each in reversed(sides) if each[0].is_stated(each[1])), sides[-1])
    path = layers.of_node(vertex)
    is_spoken = "/" in vertex.name or not (path and is_generated(vertex.name))
    return path, vertex.name if is_spoken else f"{layers.short(path)}/{vertex.op.rpartition(':')[2]}"


def place_of_rewrite(pairing: Pairing, differences: list[Difference]) -> RewritePlace:
    olds, news = nodes_of(differences)
    side, vertices = (pairing.old, olds) if olds else (pairing.new, news)
    whole = whole_layer(pairing, differences)
    path = whole or layer_of(side, vertices)
    if not path and olds and news and pairing.new.layers.are_named_by_nodes:
        side, path = pairing.new, layer_of(pairing.new, news)
    # One node of several is better known by its own name, and so is one in a layer that is only a number.
    is_telling = len(vertices) > 1 or (side.layers.node_counts[path] == 1 and not text_of(path).isdigit())
    return RewritePlace(path, side.layers.short(path) if is_telling else "", bool(whole))


def within_rewrite(
    rewrite: RewritePlace, differences: list[Difference], places: dict[Difference, Place]
) -> dict[Difference, Place]:
    """The nodes that it adds lie where those that it removes did."""
    if not rewrite.path:
        return {}
    removes_nodes, found = bool(nodes_of(differences)[0]), {}
    for difference in differences:
        if rewrite.is_whole_layer or (removes_nodes and difference.kind == Kind.ADDED):
            own = places.get(difference, NOWHERE)
            found[difference] = own._replace(layer=text_of(rewrite.path), paths=(*own.paths, rewrite.path))
    return found


def nodes_of(differences: Sequence[Difference]) -> tuple[list[Vertex], list[Vertex]]:
    """Those that were removed, and those that were added."""
    sites = [each.sites[0] for each in differences if each.subject == Subject.NODE and each.is_added_or_removed]
    return [old for old, _ in sites if old], [new for _, new in sites if new]


def layer_of(side: Analysis, vertices: list[Vertex]) -> Path:
    return shared_path(map(side.layers.of_node, vertices)) or shared_path(
        side.layers.of_node(each) for each in vertices if parameters_of(side, each)
    )


def parameters_of(side: Analysis, vertex: Vertex) -> list[Weight]:
    weights = (side.constants[each] for each in vertex.inputs if isinstance(each, Constant))
    return [each for each in weights if side.is_parameter(each)]


def whole_layer(pairing: Pairing, differences: list[Difference]) -> Path:
    """The layer that these changes add or remove, if they do just that. Its edge may be a neighbour's."""
    olds, news = nodes_of(differences)
    side, vertices = (pairing.old, olds) if olds else (pairing.new, news)
    if (olds and news) or len(vertices) < _LEAST_IN_LAYER:
        return ()
    weights = [weight for each in vertices for weight in parameters_of(side, each)]
    if not pairing.followed.absorbed.isdisjoint(weights) or all(map(side.does_nothing, weights)):
        return ()
    paths = Counter(map(side.layers.of_node, vertices))
    inside = Counter[Path]()
    for path, count in paths.items():
        inside.update({path[: depth + 1]: count for depth in range(len(path))})
    fitting = [
        p for p, count in inside.items() if count >= _NEARLY_ALL * max(len(vertices), side.layers.node_counts[p])
    ]
    return max(fitting, key=lambda path: (inside[path], len(path)), default=())


def renaming(old: str, new: str) -> tuple[str, str, bool]:
    """The steps in which two dotted names differ, and whether those are their starts."""
    olds, news = old.split("."), new.split(".")
    end = next((at for at, pair in enumerate(zip(olds[::-1], news[::-1], strict=False)) if pair[0] != pair[1]), None)
    end = min(len(olds), len(news)) if end is None else end
    olds, news = olds[: len(olds) - end], news[: len(news) - end]
    start = next((at for at, pair in enumerate(zip(olds, news, strict=False)) if pair[0] != pair[1]), 0)
    return ".".join(olds[start:]), ".".join(news[start:]), bool(end and not start)
