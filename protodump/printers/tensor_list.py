"""The list of a model's tensors, and finding one in it."""

from collections.abc import Iterator

from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.model.text import count_of, escape, size_text
from protodump.printers.tables import table


def find_tensor(model: Model, name: str) -> Tensor:
    tensors = [tensor for _, tensor in model.tensors()]
    # A node's name or output, or a variable's name in the graph, will do as well.
    aliases = [
        (node.constant, alias) for node in model.nodes() if node.constant for alias in (node.name, *node.outputs)
    ]
    found = [each for each in tensors if each.name == name] or [each for each in tensors if each.held_by == name]
    found = found or [tensor for tensor, alias in aliases if alias == name]
    if len(found) > 1:
        model.warnings.append(f"{model.label}: {len(found)} tensors are named {name!r}; this is the first")
    if found:
        return found[0]
    if model.unread:
        raise ProtodumpError(
            f"{model.label}: {name!r} may be among what was not read: {'; '.join(model.unread.values())}"
        )
    hint = suggestion(name, [each.name for each in tensors])
    raise ProtodumpError(
        f"{model.label} has no tensor {name!r}; {hint if hint.endswith('?') else 'omit NAME for the list'}"
    )


def list_lines(model: Model) -> Iterator[str]:
    rows = [[name, str(tensor.type), size_text(tensor.nominal_bytes)] for name, tensor in model.tensors()]
    yield f"{escape(model.label)}: {count_of(len(rows), 'tensor')}\n"
    yield from table(rows, "<<>")
