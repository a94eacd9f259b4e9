"""Find the tensors whose values are not where their model says, without reading any."""

from protodump.base.errors import NotLent, Unreadable
from protodump.model.graph import Model
from protodump.model.tensor import Tensor


def why_missing(tensor: Tensor) -> str | None:
    """None also where nothing is known: a digest stands for values, and a hook is lent no side files."""
    if tensor.data is None or tensor.has_only_digest:
        return None
    try:
        _ = tensor.data.size
    except NotLent:
        return None
    except Unreadable as error:
        return str(error)
    return None


def why_unknown(tensor: Tensor) -> str | None:
    """For values in a side file of a model that came without its folder."""
    if tensor.data is None or tensor.has_only_digest:
        return None
    try:
        _ = tensor.data.size
    except Unreadable as error:
        return str(error) if isinstance(error, NotLent) else None
    return None


def missing_data(model: Model) -> dict[str, str]:
    """The reasons, by the name of the tensor or part."""
    tensors = [*model.tensors(), *((key, each) for key, each in model.remainder.items() if isinstance(each, Tensor))]
    return model.unread | {name: reason for name, tensor in tensors if (reason := why_missing(tensor))}
