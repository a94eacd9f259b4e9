"""Compare inputs and outputs, and say whether a caller of the old model could fail on the new."""

from typing import Any

from protodump.analysis.graph.flow import Constant, Vertex
from protodump.analysis.summary.value_types import dims, named_dims
from protodump.compare.changes.difference import Aspect, Kind, Unquoted
from protodump.compare.differences.allowed_shapes import first_refused
from protodump.compare.differences.findings import Findings, model_target, vertex_target
from protodump.compare.differences.remainders import Scope, compare_extras
from protodump.compare.differences.symbols import Symbols, TypePair
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category
from protodump.model.types import Dim, Shape, ValueType, shape_text


def _type(port: Vertex) -> ValueType | None:
    return port.value.type if port.value else None


def _shown(value_type: ValueType | None) -> Unquoted | None:
    return None if value_type is None else Unquoted(value_type)


def _has_default(port: Vertex) -> bool:
    is_stored = bool(port.inputs) and isinstance(port.inputs[0], Constant)
    return is_stored or bool(port.value and port.value.optional)


def port_types(pairing: Pairing) -> list[TypePair]:
    forward, main = pairing.forward, pairing.old.main
    return [(_type(port), _type(forward[port])) for port in (*main.inputs, *main.outputs) if port in forward]


def compare_interface(pairing: Pairing, symbols: Symbols) -> Findings:
    return _InterfaceComparer(pairing, symbols).compare()


class _InterfaceComparer:
    def __init__(self, pairing: Pairing, symbols: Symbols) -> None:
        self._findings, self._pairing, self._symbols = Findings(), pairing, symbols
        old, new = self._pairing.old, self._pairing.new
        self._old_signatures = {p.value.signature for p in (*old.main.inputs, *old.main.outputs) if p.value}
        self._old_input_symbols = named_dims([_type(port) for port in old.main.inputs])
        # What old callers may have fed at each place where the new model names a dimension.
        self._fed: dict[tuple[str, str], set[Any]] = {}
        self._fixed: dict[str, Dim] = {}
        for port in new.main.inputs:
            if (before := self._pairing.backward.get(port)) and port.value:
                for axis, (fed, dim) in enumerate(zip(dims(_type(before)), dims(_type(port)), strict=False)):
                    if isinstance(dim, str):
                        is_unknown = not _is_known(fed)
                        self._fed.setdefault((port.value.signature, dim), set()).add(
                            (port, axis) if is_unknown else fed
                        )
                    if isinstance(fed, str):
                        self._fixed.setdefault(fed, dim)
        self._untied = self._untied_outputs()
        self._changed_signatures: set[tuple[str, str]] = set()

    def _untied_outputs(self) -> set[Vertex]:
        """One name on several axes of the outputs promises that they are equal. These no longer keep that."""
        places: dict[tuple[str, str], list[tuple[Vertex, Dim]]] = {}
        for port in self._pairing.old.main.outputs:
            if (after := self._pairing.forward.get(port)) and port.value:
                for old_dim, new_dim in zip(dims(_type(port)), dims(self._symbols.named(_type(after))), strict=False):
                    if isinstance(old_dim, str):
                        places.setdefault((port.value.signature, old_dim), []).append((port, new_dim))
        untied: set[Vertex] = set()
        for tied in places.values():
            new_dims = {dim for _, dim in tied}
            if len(tied) > 1 and (len(new_dims) > 1 or not _is_known(new_dims.pop())):
                untied.update(port for port, _ in tied)
        return untied

    def compare(self) -> Findings:
        for old_flow, new_flow in self._pairing.flows:
            for before, after in ((old_flow.inputs, new_flow.inputs), (old_flow.outputs, new_flow.outputs)):
                if old_flow.is_main:
                    self._compare_ports(before, after)
                else:
                    self._compare_inner_ports(before, after)
        return self._findings

    def _report(self, kind: Kind, old: Vertex | None, new: Vertex | None, breaking: bool, *detail: Any) -> None:
        self._findings.add(Category.INTERFACE, kind, vertex_target(old, new), *detail, breaking=breaking)

    def _compare_ports(self, olds: list[Vertex], news: list[Vertex]) -> None:
        dialect, positions = self._pairing.old.dialect, {port: at for at, port in enumerate(news)}
        paired = {old: new for old in olds if (new := self._pairing.forward.get(old)) in positions and new}
        ranks = {new: rank for rank, new in enumerate(sorted(paired.values(), key=positions.__getitem__))}
        rank = 0
        for position, old in enumerate(olds):
            if old not in paired:
                self._report(Kind.REMOVED, old, None, True, Aspect.TYPE, _shown(_type(old)), None)
                continue
            new = paired[old]
            self._compare_names(old, new)
            if dialect.ordered_interface and ranks[new] != rank:
                self._report(Kind.CHANGED, old, new, True, Aspect.POSITION, position, positions[new])
            rank += 1
            self._compare_port(old, new)
        last_kept = max(map(positions.__getitem__, ranks), default=-1)
        for new in news:
            if new not in ranks and new.value:
                is_needed = new.kind == "input" and not _has_default(new)
                is_new_signature = new.value.signature and new.value.signature not in self._old_signatures
                shifts = dialect.ordered_interface and new.kind == "output" and positions[new] < last_kept
                self._report(
                    Kind.ADDED,
                    None,
                    new,
                    (is_needed and not is_new_signature) or shifts,
                    Aspect.TYPE,
                    None,
                    _shown(_type(new)),
                )

    def _compare_names(self, old: Vertex, new: Vertex) -> None:
        names = self._names_across_signatures(old, new) or (old.name, new.name)
        if names[0] == names[1]:
            return
        if self._pairing.old.dialect.named_interface:
            self._report(Kind.RENAMED, old, new, True, Aspect.NAME, *map(Unquoted, names))
        else:
            self._findings.add_rename(vertex_target(old, new), *names)

    def _names_across_signatures(self, old: Vertex, new: Vertex) -> tuple[str, str] | None:
        """A signature names all its inputs and outputs, so that its loss is one change and not one for each."""
        if not (old.value and new.value) or old.value.signature == new.value.signature:
            return None
        old_plain = self._pairing.old.ops.name_without_signature(old.value)
        new_plain = self._pairing.new.ops.name_without_signature(new.value)
        if old_plain is None or new_plain is None:
            return None
        before, after = old.value.signature, new.value.signature
        if (before, after) not in self._changed_signatures:
            self._changed_signatures.add((before, after))
            shown = (Unquoted(key) if key else None for key in (before, after))
            self._findings.add(
                Category.INTERFACE, Kind.CHANGED, model_target(), "signature", *shown, breaking=bool(before)
            )
        if before and after:
            return old.name.removeprefix(f"{before}/"), new.name.removeprefix(f"{after}/")
        return old_plain, new_plain

    def _compare_port(self, old: Vertex, new: Vertex) -> None:
        before, after = _type(old), _type(new)
        fits = True
        if not self._symbols.agree(before, after):
            if old.kind == "input":
                fits = self._accepts(before, after, new)
            else:
                fits = self._promises(before, self._symbols.named(after)) and old not in self._untied
            self._report(Kind.CHANGED, old, new, not fits, Aspect.TYPE, _shown(before), _shown(after))
        if old.kind == "input" and fits and (refused := self._first_refused(old, new)):
            self._report(Kind.CHANGED, old, new, True, f"accepts {shape_text(refused)}", True, False)
        if old.kind == "input" and (had := _has_default(old)) != _has_default(new):
            self._report(Kind.CHANGED, old, new, had, Aspect.HAS_DEFAULT, had, not had)
        compare_extras(
            self._findings, vertex_target(old, new), Scope(self._pairing, old.flow, new.flow), old.value, new.value
        )

    def _first_refused(self, old: Vertex, new: Vertex) -> Shape:
        if not (old.value and new.value):
            return None
        before, after = self._pairing.old.ops.allowed_shapes(old.value), self._pairing.new.ops.allowed_shapes(new.value)
        return first_refused(before, after) if before and after else None

    def _accepts(self, old: ValueType | None, new: ValueType | None, port: Vertex) -> bool:
        """Whether the new input takes all that the old one did."""
        if new is None or old is None:
            return new is None
        if new.kind == "optional" and old.kind != "optional":
            return self._accepts(old, new.element, port)
        if (old.kind, old.traits) != (new.kind, new.traits) or new.dtype not in (None, old.dtype):
            return False
        if new.shape is not None:
            if old.shape is None or len(old.shape) != len(new.shape):
                return False
            signature = port.value.signature if port.value else ""
            for before, after in zip(old.shape, new.shape, strict=True):
                # One name on two axes makes them equal, which old callers may not have kept to.
                if (_is_size(after) and before != after) or len(self._fed.get((signature, str(after)), ())) > 1:
                    return False
        return self._accepts(old.element, new.element, port)

    def _promises(self, old: ValueType | None, new: ValueType | None) -> bool:
        """Whether the new output promises all that the old one did."""
        if old is None or new is None:
            return old is None
        if (old.kind, old.traits) != (new.kind, new.traits) or old.dtype not in (None, new.dtype):
            return False
        if old.shape is not None:
            if new.shape is None or len(old.shape) != len(new.shape):
                return False
            for before, after in zip(old.shape, new.shape, strict=True):
                if _is_size(before) and before != after:
                    return False
                # A name shared with an input promises the size that the caller fed.
                is_kept = _is_known(after) and after == self._fixed.get(str(before), before)
                if before in self._old_input_symbols and not is_kept:
                    return False
        return self._promises(old.element, new.element)

    def _compare_inner_ports(self, olds: list[Vertex], news: list[Vertex]) -> None:
        findings, positions = self._findings, {port: at for at, port in enumerate(news)}
        for position, old in enumerate(olds):
            new = self._pairing.forward.get(old)
            target = vertex_target(old, new)
            if new is None:
                findings.add(Category.STRUCTURE, Kind.REMOVED, target)
                continue
            if positions[new] != position:
                findings.add(Category.STRUCTURE, Kind.CHANGED, target, Aspect.POSITION, position, positions[new])
            if old.name != new.name and (old.kind == "input" or (old.value and old.value.binds)):
                findings.add_rename(target, old.name, new.name)
            compare_extras(findings, target, Scope(self._pairing, old.flow, new.flow), old.value, new.value)
        for new in news:
            if new not in self._pairing.backward:
                findings.add(Category.STRUCTURE, Kind.ADDED, vertex_target(None, new))


def _is_size(dim: Dim) -> bool:
    # Some exporters write -1 for a size that they do not know.
    return isinstance(dim, int) and dim >= 0


def _is_known(dim: Dim) -> bool:
    return isinstance(dim, str) or _is_size(dim)
