"""The inputs and outputs of both models, side by side."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Vertex
from protodump.compare.nodes.paired_nodes import Sides
from protodump.model import dtypes
from protodump.model.types import Shape, ValueType
from protodump.run.runtimes.runtime import Runtime
from protodump.run.values import ActivationScale, Order


class Port(NamedTuple):
    """An input. Its values are made in the old model's layout."""

    old: Vertex | None
    new: Vertex | None
    models: Sides
    order: Order | None = None  # in which the new model has the old one's axes
    scales: tuple[ActivationScale, ...] = ()  # of the sides that take it quantized. It is then made as real numbers

    @property
    def both(self) -> tuple[Vertex | None, Vertex | None]:
        return self.old, self.new

    @property
    def sides(self) -> tuple[Analysis, Analysis]:
        return self.models.old, self.models.new

    def side_of(self, vertex: Vertex) -> Analysis:
        return self.models.side_of(vertex.flow)

    @property
    def vertices(self) -> list[Vertex]:
        return [each for each in self.both if each]

    @property
    def name(self) -> str:
        return self.vertices[0].name

    @property
    def words(self) -> str:
        """Both names, to look for a word in."""
        return " ".join(each.name for each in self.vertices).lower()

    @property
    def tensor_type(self) -> ValueType:
        declared = tensor_type_of(self.vertices[0])
        return declared._replace(dtype="float32") if self.scales else declared

    @property
    def is_float(self) -> bool:
        return "float" in (self.tensor_type.dtype or "float")

    @property
    def has_default(self) -> bool:
        return all(each.inputs for each in self.vertices)

    def shape_of(self, vertex: Vertex) -> Shape:
        """As one side declares it, in the old model's layout."""
        shape = tensor_type_of(vertex).shape
        if shape is None or self.order is None or vertex is self.old:
            return shape
        return tuple(shape[self.order.index(axis)] for axis in range(len(shape)))


def type_of(vertex: Vertex) -> ValueType:
    declared = (vertex.value.type if vertex.value else None) or ValueType()
    return declared.element if declared.kind == "optional" and declared.element else declared


def tensor_type_of(vertex: Vertex) -> ValueType:
    """Its own, or that of what it holds."""
    declared = type_of(vertex)
    return declared.element or declared


def value_name(output: Vertex) -> str:
    """The inner value that an output stands for."""
    return (output.value.binds if output.value else None) or output.name


def input_ports(old: Runtime, new: Runtime) -> list[Port]:
    models = Sides(old.analysis, new.analysis)
    olds, news = old.analysis.main.inputs, new.analysis.main.inputs
    shapes = _sampled_shapes(old) | _sampled_shapes(new)
    partners = partners_of(olds, news, old, new, shapes)
    ports = []
    for vertex in olds:
        partner = partners.get(vertex)
        order = moved_channels(shapes[vertex], shapes[partner]) if partner else None
        ports.append(Port(vertex, partner, models, order))
    ports += [Port(None, vertex, models) for vertex in news if vertex not in partners.values()]
    return [port._replace(scales=_scales(port, old, new)) for port in ports]


def _sampled_shapes(runtime: Runtime) -> dict[Vertex, Shape]:
    """A module declares no sizes, but its samples have some."""
    found = {}
    for vertex in runtime.analysis.main.inputs:
        sampled = (sample[vertex.name].shape for sample in runtime.samples if vertex.name in sample)
        found[vertex] = next(sampled, tensor_type_of(vertex).shape)
    return found


def _scales(port: Port, old: Runtime, new: Runtime) -> tuple[ActivationScale, ...]:
    """None if a side takes plain integers, which the other then takes as they are."""
    found = []
    for vertex, runtime in zip(port.both, (old, new), strict=True):
        if vertex and vertex.name in runtime.scales:
            found.append(runtime.scales[vertex.name])
        elif vertex and dtypes.facts(tensor_type_of(vertex).dtype).kind != "float":
            return ()
    return tuple(found)


def partners_of(
    olds: list[Vertex], news: list[Vertex], old: Runtime, new: Runtime, shapes: Mapping[Vertex, Shape]
) -> dict[Vertex, Vertex]:
    """By the static pairing or else by name. Those left go by their order, as callers' arguments would."""
    pairing = old.request.pairing
    if pairing.forward:
        partners = {vertex: pairing.forward[vertex] for vertex in olds if vertex in pairing.forward}
    else:
        by_name = {vertex.name: vertex for vertex in news}
        partners = {vertex: by_name[vertex.name] for vertex in olds if vertex.name in by_name}
    taken = set(partners.values())
    left_olds = [vertex for vertex in olds if vertex not in partners and _is_needed(vertex)]
    left_news = [vertex for vertex in news if vertex not in taken and _is_needed(vertex)]

    def fits(before: Vertex, after: Vertex) -> bool:
        return _likeness(shapes[before], shapes[after]) >= 0 or bool(moved_channels(shapes[before], shapes[after]))

    is_as_many = len(left_olds) == len(left_news)
    if is_as_many and (pairing.forward or all(map(fits, left_olds, left_news))):
        return partners | dict(zip(left_olds, left_news, strict=True))
    if pairing.forward:
        return partners
    # A converter may shuffle them, and an exporter leaves out what is not used.
    partners |= _first_fitting(left_olds, left_news, fits)
    left_olds = [vertex for vertex in left_olds if vertex not in partners]
    left_news = [vertex for vertex in left_news if vertex not in partners.values()]
    if is_as_many or old.is_code or new.is_code:
        partners |= dict(zip(left_olds, left_news, strict=False))
    return partners


def _is_needed(vertex: Vertex) -> bool:
    return vertex.kind == "output" or not vertex.inputs


def _first_fitting(
    olds: list[Vertex], news: list[Vertex], fits: Callable[[Vertex, Vertex], bool]
) -> dict[Vertex, Vertex]:
    found: dict[Vertex, Vertex] = {}
    for after in news:
        if before := next((vertex for vertex in olds if vertex not in found and fits(vertex, after)), None):
            found[before] = after
    return found


def channel_orders(rank: int) -> list[Order]:
    """From channels first to channels last, and back."""
    return [(0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))] if rank > 2 else []


def moved_channels(old: Shape, new: Shape) -> Order | None:
    """The order in which the new shape has the old one's axes, if it fits better with its channels moved."""
    if old is None or new is None or len(old) != len(new):
        return None
    best, most = None, _likeness(old, new)
    for order in channel_orders(len(old)):
        likeness = _likeness(tuple(old[axis] for axis in order), new)
        if likeness > max(most, 0):
            best, most = order, likeness
    return best


def _likeness(old: Shape, new: Shape) -> int:
    """How many sizes both state alike. It is -1 if no value has both shapes."""
    if old is None or new is None:
        return 0
    if len(old) != len(new):
        return -1
    stated = [sizes for sizes in zip(old, new, strict=True) if all(isinstance(n, int) and n >= 0 for n in sizes)]
    return len(stated) if all(before == after for before, after in stated) else -1
