"""The ops of ai.onnx.ml, which keep what they learned in their attributes."""

from collections.abc import Hashable, Sequence
from typing import Any

from protodump.analysis.graph.forests import DecisionTree, Forest, Split
from protodump.base.errors import Unreadable
from protodump.model.graph import Attribute, AttributeKind, Node
from protodump.model.tensor import Tensor

DOMAIN = "ai.onnx.ml"
_TREES = ("nodes_", "class_", "target_", "leaf_", "base_values", "tree_roots", "membership_values")
_SUPPORT = ("coefficients", "support_vectors", "rho", "prob_a", "prob_b", "vectors_per_class", "n_supports")
# By op, how the names of its learned attributes start.
_LEARNED = {
    "Imputer": ("imputed_value_",),
    "LinearClassifier": ("coefficients", "intercepts"),
    "LinearRegressor": ("coefficients", "intercepts"),
    "Scaler": ("offset", "scale"),
    "SVMClassifier": _SUPPORT,
    "SVMRegressor": _SUPPORT,
    "TreeEnsemble": _TREES,
    "TreeEnsembleClassifier": _TREES,
    "TreeEnsembleRegressor": _TREES,
}


def is_learned(node: Node, old: Attribute | None, new: Attribute | None) -> bool:
    either = old or new
    if (
        node.domain != DOMAIN
        or either is None
        or AttributeKind.REFERENCE in (each and each.kind for each in (old, new))
    ):
        return False
    # The first of these is gamma, which scikit-learn works out from the data.
    if (
        either.name == "kernel_params"
        and old
        and new
        and old is not new
        and old.kind == new.kind == AttributeKind.FLOATS
    ):
        return bool(old.value and new.value and old.value[1:] == new.value[1:])
    return either.name.startswith(_LEARNED.get(node.op, ()))


def forest(node: Node) -> Forest | None:
    """None also for a node whose lists do not fit together."""
    if node.domain != DOMAIN or not node.op.startswith("TreeEnsemble"):
        return None
    try:
        lists = {each.name.removesuffix("_as_tensor"): _listed(each.value) for each in node.attributes}
        return _by_roots(lists) if node.op == "TreeEnsemble" else _by_numbers(lists)
    except (KeyError, IndexError, TypeError, ValueError, Unreadable):
        return None


def _listed(value: Any) -> Any:
    return value.values() if isinstance(value, Tensor) else value


def _columns(lists: dict[str, Any], prefix: str, names: str) -> "zip[tuple[Any, ...]]":
    return zip(*(lists[prefix + name] for name in names.split()), strict=True)


def _by_numbers(lists: dict[str, Any]) -> Forest:
    """Every node and every leaf's value names its tree."""
    votes: dict[tuple[int, int], list[Hashable]] = {}
    for tree, number, *vote in _columns(
        lists, "class_" if "class_ids" in lists else "target_", "treeids nodeids ids weights"
    ):
        votes.setdefault((tree, number), []).append(tuple(vote))
    found: Forest = {}
    missing: Sequence[int] = lists.get("nodes_missing_value_tracks_true") or [0] * len(lists["nodes_nodeids"])
    rows = _columns(lists, "nodes_", "treeids nodeids modes featureids values truenodeids falsenodeids")
    for (tree, number, mode, feature, threshold, *children), if_missing in zip(rows, missing, strict=True):
        own = found.setdefault(tree, DecisionTree({}, {}))
        if mode == b"LEAF":
            own.leaves[number] = tuple(votes.get((tree, number), ()))
        else:
            own.splits[number] = Split(int(feature), float(threshold), (mode, *children, if_missing))
    return found


def _by_roots(lists: dict[str, Any]) -> Forest:
    """The trees share their lists, so each one's nodes are numbered here as they are met."""
    rows = list(_columns(lists, "nodes_", "modes featureids splits trueleafs truenodeids falseleafs falsenodeids"))
    missing = lists.get("nodes_missing_value_tracks_true") or [0] * len(rows)
    found: Forest = {}
    seen: set[int] = set()
    for number, root in enumerate(lists["tree_roots"]):
        tree = found[number] = DecisionTree({}, {})
        queue = [(0, root)]
        for at, (is_leaf, place) in enumerate(queue):
            if is_leaf:
                tree.leaves[at] = lists["leaf_targetids"][place], lists["leaf_weights"][place]
                continue
            if place in seen:
                raise ValueError("two ways lead to one node")
            seen.add(place)
            mode, feature, threshold, *children = rows[place]
            tree.splits[at] = Split(int(feature), float(threshold), (mode, len(queue), missing[place]))
            queue += [(children[0], children[1]), (children[2], children[3])]
    return found
