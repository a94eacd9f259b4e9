"""Give each change its layer, and the name that people know its subject by."""

from collections import Counter
from collections.abc import Iterable

from protodump.analysis.analysis import Analysis
from protodump.analysis.flow import Constant, Vertex
from protodump.analysis.layers import Path, is_generated, repeat_of, role_of, shared_path, text_of
from protodump.analysis.usage import Purpose
from protodump.analysis.weights import Weight
from protodump.compare.changes import Change, Edit, Kind, Repeated, Site, Subject
from protodump.compare.pairing.result import Pairing
from protodump.model.categories import Category

_NEARLY_ALL = 0.8
_LEAST_IN_LAYER, _MOST_ROLES = 2, 7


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
    return side.layers.short(path) + " bias" * is_bias


def name_changes(pairing: Pairing, changes: Iterable[Change]) -> None:
    for change in changes:
        if change.subject == Subject.TENSOR:
            _name_tensor(pairing, change)
        elif change.sites and change.subject in (Subject.NODE, Subject.VALUE):
            _name_node(pairing, change)


def _name_tensor(pairing: Pairing, change: Change) -> None:
    link, named = change.link, []
    forms = (link.old, link.new) if link else (None, None)
    for side, weight, form in zip((pairing.old, pairing.new), change.weights, forms, strict=True):
        if weight:
            named.append((side, weight, form.layer(side) if form else side.layers.of_weight(weight)))
    is_only_old_generated = is_generated(named[0][1].name) and not is_generated(named[-1][1].name)
    is_new_side_written = link.is_new_side_written if link else is_only_old_generated
    if is_new_side_written:
        named.reverse()
    path = next((own for _, _, own in named if own), ())
    change.layer, change.label, change.paths = text_of(path), label_of(*named[0]), (path,)
    if change.category == Category.ATTRIBUTE:
        change.user_labels = tuple(_place_of(pairing, site)[1] for site in change.sites)


def _name_node(pairing: Pairing, change: Change) -> None:
    site = change.sites[0]
    change.paths = tuple(pairing.side_of(each.flow).layers.of_node(each) for each in site if each)
    path, label = _place_of(pairing, site)
    change.layer, change.label = text_of(path), label if change.subject == Subject.NODE else ""


def _place_of(pairing: Pairing, site: Site) -> tuple[Path, str]:
    """A node's layer, and its name or, for one that an exporter made up, its layer and op."""
    sides = [(pairing.side_of(each.flow).layers, each) for each in site if each]
    # The new side's word counts, unless only the old side has one of its own.
    layers, vertex = next((each for each in reversed(sides) if each[0].is_stated(each[1])), sides[-1])
    path = layers.of_node(vertex)
    is_spoken = "/" in vertex.name or not (path and is_generated(vertex.name))
    return path, vertex.name if is_spoken else f"{layers.short(path)}/{vertex.op.rpartition(':')[2]}"


def name_rewrite(pairing: Pairing, edit: Edit) -> None:
    """The nodes that it adds lie where those that it removes did."""
    olds, news = nodes_of(edit.changes)
    side, vertices = (pairing.old, olds) if olds else (pairing.new, news)
    whole = whole_layer(pairing, edit.changes)
    path = whole or layer_of(side, vertices)
    if not path and olds and news and pairing.new.layers.are_named_by_nodes:
        side, path = pairing.new, layer_of(pairing.new, news)
    # One node of several is better known by its own name, and so is one in a layer that is only a number.
    is_telling = len(vertices) > 1 or (side.layers.node_counts[path] == 1 and not text_of(path).isdigit())
    edit.layer, edit.is_whole_layer = side.layers.short(path) if is_telling else "", bool(whole)
    for change in edit.changes:
        if path and (whole or (olds and change.kind == Kind.ADDED)):
            change.layer, change.paths = text_of(path), (*change.paths, path)


def nodes_of(changes: list[Change]) -> tuple[list[Vertex], list[Vertex]]:
    """Those that were removed, and those that were added."""
    sites = [each.sites[0] for each in changes if each.subject == Subject.NODE and each.is_added_or_removed]
    return [old for old, _ in sites if old], [new for _, new in sites if new]


def layer_of(side: Analysis, vertices: list[Vertex]) -> Path:
    return shared_path(map(side.layers.of_node, vertices)) or shared_path(
        side.layers.of_node(each) for each in vertices if parameters_of(side, each)
    )


def parameters_of(side: Analysis, vertex: Vertex) -> list[Weight]:
    weights = (side.constants[each] for each in vertex.inputs if isinstance(each, Constant))
    return [each for each in weights if side.is_parameter(each)]


def whole_layer(pairing: Pairing, changes: list[Change]) -> Path:
    """The layer that these changes add or remove, if they do just that. Its edge may be a neighbour's."""
    olds, news = nodes_of(changes)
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


def repeated_roles(pairing: Pairing, changes: list[Change]) -> Repeated | None:
    """Whether the changes are to the same few layers in each repeat."""
    paths = {each.paths[0] for each in changes if each.paths}
    repeats, roles = {repeat_of(each) for each in paths}, {role_of(each): each for each in sorted(paths, reverse=True)}
    if () in repeats or len(repeats) < 2 or len(roles) > _MOST_ROLES or len(paths) != len(roles) * len(repeats):
        return None
    for side in (pairing.old, pairing.new):
        known = {*side.layers.node_counts, *map(side.layers.of_weight, side.variables)}
        if {each for each in known if role_of(each) in roles} == paths:
            last_steps = Counter(role[-1] for role in {role_of(each) for each in known if repeat_of(each) in repeats})
            names = [
                path[-1] if last_steps[role[-1]] == 1 else text_of(path[len(repeat_of(path)) :])
                for role, path in roles.items()
            ]
            return Repeated(sorted(names), len(repeats)) if all(path != repeat_of(path) for path in paths) else None
    return None


def renaming(old: str, new: str) -> tuple[str, str, bool]:
    """The steps in which two dotted names differ, and whether those are their starts."""
    olds, news = old.split("."), new.split(".")
    end = next((at for at, pair in enumerate(zip(olds[::-1], news[::-1], strict=False)) if pair[0] != pair[1]), None)
    end = min(len(olds), len(news)) if end is None else end
    olds, news = olds[: len(olds) - end], news[: len(news) - end]
    start = next((at for at, pair in enumerate(zip(olds, news, strict=False)) if pair[0] != pair[1]), 0)
    return ".".join(olds[start:]), ".".join(news[start:]), bool(end and not start)
