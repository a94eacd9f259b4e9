"""What each axis of a matrix or a kernel runs over. Importing this module imports NumPy."""

from enum import Enum, auto
from typing import NamedTuple

from protodump.analysis.weights.node_forms import NodeForm
from protodump.model.types import Sizes

# The channels that leave a node, and those that enter it. The axes of a kernel's window are 0, 1 and so on.
OUT, IN = -1, -2
AxisRoles = tuple[int, ...]


class AxisUse(Enum):
    PRODUCT = auto()
    SPREAD = auto()  # by a transposed convolution
    LOOKUP = auto()


class Axes(NamedTuple):
    use: AxisUse
    roles: AxisRoles  # of each axis


class Habit(Enum):
    """How a family of libraries stores its weights."""

    PYTORCH = auto()
    KERAS = auto()  # also Flax, and GPT-2's Conv1D
    CHANNELS_LAST = auto()  # MLX
    STACKED = auto()  # PyTorch's matrices, one for each expert

    def roles(self, use: AxisUse, window: AxisRoles) -> AxisRoles:
        if use is AxisUse.LOOKUP:
            return (*window, IN, OUT)
        first, second = (IN, OUT) if use is AxisUse.SPREAD else (OUT, IN)
        return {
            Habit.PYTORCH: (first, second, *window),
            Habit.KERAS: (*window, second, first),
            Habit.CHANNELS_LAST: (OUT, *window, IN),
            Habit.STACKED: (*window, OUT, IN),
        }[self]


def axes_at_node(form: NodeForm) -> Axes | None:
    usage, rank = form.usage, len(form.values.shape)
    if usage.out_axis is None or usage.in_axis is None or usage.is_padded:
        return None
    window = iter(range(rank))
    channels = {usage.out_axis: OUT, usage.in_axis: IN}
    roles = tuple(channels[axis] if axis in channels else next(window) for axis in range(rank))
    if usage.purpose is None:
        return Axes(AxisUse.LOOKUP, roles)
    return Axes(AxisUse.SPREAD if usage.spreads else AxisUse.PRODUCT, roles)


def stored_axes(form: NodeForm) -> Axes | None:
    """In the order in which the weight is stored, where its nodes only transpose it or add axes of one."""
    at_node, stored = axes_at_node(form), form.weight.real_shape
    if at_node is None or not form.constant_nodes:
        return at_node
    shape = form.values.shape
    if sorted(size for size in shape if size != 1) != sorted(size for size in stored if size != 1):
        return None
    roles: dict[int, int] = {}
    for axis, role in enumerate(at_node.roles):
        if shape[axis] != 1:
            tensor, index = form.values.locate([int(at == axis) for at in range(len(shape))])
            if tensor is not form.weight.tensor or sum(index) != 1 or stored[index.index(1)] != shape[axis]:
                return None
            roles[index.index(1)] = role
    spare = (
        role for role in (*at_node.roles, *range(len(shape), len(shape) + len(stored))) if role not in roles.values()
    )
    return Axes(at_node.use, tuple(roles[axis] if axis in roles else next(spare) for axis in range(len(stored))))


def of_long_axes(roles: AxisRoles, shape: Sizes) -> AxisRoles:
    """Without axes of one, and so that two formats' roles can be set against each other.

    Formats differ in which channels they count for a depthwise kernel, and in whether a window of one is an axis.
    """
    long = [role for role, size in zip(roles, shape, strict=True) if size != 1]
    window = sorted(role for role in long if role >= 0)
    has_both_channels = len(long) - len(window) == 2
    numbered = {role: at for at, role in enumerate(window)} | {OUT: OUT, IN: IN if has_both_channels else OUT}
    return tuple(numbered[role] for role in long)
