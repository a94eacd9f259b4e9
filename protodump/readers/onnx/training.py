"""`training_info` names the main graph's values. As references, those names are compared through the pairing."""

from typing import Any

from protodump.model.graph import Model
from protodump.model.remainder import Ref

_KEY = "training_info"


def mention_by_reference(model: Model) -> None:
    graph = model.graph
    if _KEY in model.remainder and graph is not None:
        names = {each.name for each in graph.inputs} | {each.name for each in graph.initializers}
        names.update(name for node in graph.nodes for name in node.outputs if name)
        model.remainder[_KEY] = _with_references(model.remainder[_KEY], names, "")


def _with_references(plain: Any, names: set[str], field: str) -> Any:
    if isinstance(plain, dict):
        is_binding, is_port = field.endswith("_binding"), field in ("input", "output", "value_info")
        return {
            key: _with_references(item, names, "input" if is_binding or (is_port and key == "name") else key)
            for key, item in plain.items()
        }
    if isinstance(plain, list):
        return [_with_references(item, names, field) for item in plain]
    return Ref("value", plain) if field == "input" and isinstance(plain, str) and plain in names else plain
