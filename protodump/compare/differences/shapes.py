"""Compare the types of inner values: those that the files declare, then those that inference finds."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from protodump.analysis.graph.flow import Constant, Edge, Flow, Operand, Vertex
from protodump.analysis.graph.ops import types_or_none
from protodump.analysis.summary.value_types import contradicts
from protodump.base.guards import Failure
from protodump.base.progress import progress
from protodump.compare.changes.difference import Aspect, Kind, Site, Target, Unquoted
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.differences.findings import Findings, model_target, value_target
from protodump.compare.differences.remainders import Scope, compare_extras
from protodump.compare.differences.symbols import Symbols
from protodump.compare.weights.pairing import Pairing
from protodump.model.categories import Category
from protodump.model.graph import Value
from protodump.model.types import ValueType


class Annotated(NamedTuple):
    old: Value | None
    new: Value | None
    target: Target
    scope: Scope
    restates_change: bool = False  # it only repeats the type of a tensor or port, whose own change is reported


def annotations(pairing: Pairing) -> list[Annotated]:
    """The declared types of the values that both sides have."""
    paired_constants = {weight.constant for weight in pairing.partners.values()}
    return [each for flows in pairing.flows for each in _annotations(Scope(pairing, *flows), paired_constants)]


def _annotations(scope: Scope, paired_constants: set[Constant | None]) -> Iterator[Annotated]:
    pairing, graph, only_new = scope.pairing, scope.new.path, dict(scope.new.annotations)
    for name, old in scope.old.annotations.items():
        operand, new_name = scope.old.find(name), pairing.counterpart(scope.old, name)
        producer = operand.source if isinstance(operand, Edge) else None
        if new_name is not None or producer in pairing.forward:
            new = only_new.pop(new_name or "", None)
            target = value_target(
                producer, pairing.forward[producer] if producer else None, name, new_name or name, graph
            )
            yield Annotated(old, new, target, scope, _restates(pairing, operand, old, new))
    for name, new in only_new.items():
        operand = scope.new.find(name)
        producer = operand.source if isinstance(operand, Edge) else None
        if operand is None or operand in paired_constants or producer in pairing.backward:
            target = value_target(pairing.backward[producer] if producer else None, producer, name, name, graph)
            yield Annotated(None, new, target, scope)
    if not scope.old.is_main:
        for port in (*scope.old.inputs, *scope.old.outputs):
            if (partner := pairing.forward.get(port)) and port.value and partner.value:
                types = Value(port.name, port.value.type), Value(partner.name, partner.value.type)
                yield Annotated(*types, value_target(port, partner, port.name, partner.name, graph), scope)


def _restates(pairing: Pairing, operand: Operand, old: Value, new: Value | None) -> bool:
    if new is None or old.type is None or new.type is None or old.type.traits != new.type.traits:
        return False
    if isinstance(operand, Constant):
        return operand.tensor.type != pairing.partners[pairing.old.constants[operand]].tensor.type
    if operand is None or not operand.source.flow.is_main:
        return False
    for port in (operand.source, *(user for user, _ in operand.source.uses)):
        partner = pairing.forward.get(port)
        before, after = port.value and port.value.type, partner and partner.value and partner.value.type
        if before and after and before != after and (before.shape, after.shape) == (old.type.shape, new.type.shape):
            return True
    return False


def compare_declared(symbols: Symbols, annotated: list[Annotated]) -> Findings:
    findings, blank = Findings(), Value("")
    for old_name, new_name in (*symbols.renamed.items(), *symbols.respelled):
        if old_name != new_name:
            findings.add_rename(model_target(), old_name, new_name, Aspect.DIMENSION)
    for old, new, target, scope, restates_change in annotated:
        before, after = old.type if old else None, new.type if new else None
        agree = old and new and (before == after or symbols.agree(before, after))
        if agree or restates_change:
            pass
        elif (
            before
            and after
            and symbols.without_generated(symbols.named(symbols.translate(before)))
            != symbols.without_generated(symbols.named(after))
        ):
            _add_shape_change(findings, target, before, after)
        else:
            shown = (None if each is None else Unquoted(each) for each in (before, after))
            findings.add(Category.METADATA, Kind.CHANGED, target, Aspect.ANNOTATION, *shown)
        compare_extras(findings, target, scope, old or blank, new or blank)
    return findings


def _add_shape_change(findings: Findings, target: Target, before: ValueType, after: ValueType) -> None:
    shown = Unquoted(before), Unquoted(after)
    findings.add(Category.SHAPE, Kind.CHANGED, target, Aspect.TYPE, *shown, types=(before, after))


class Inferred(NamedTuple):
    findings: Findings
    unknown: list[tuple[Vertex, NotCompared]]  # the values whose shapes a side lacks, each with its new node


def compare_inferred(pairing: Pairing, symbols: Symbols, affected: Collection[Vertex]) -> Inferred:
    """Only for `affected` new vertices, which lie downstream of another change."""
    progress.begin("Inferring shapes")
    waits = {"old": pairing.old.inferred, "new": pairing.new.inferred}
    outcomes = {side: wait() for side, wait in waits.items()}
    found = Inferred(Findings(), [])
    for side, outcome in outcomes.items():
        if isinstance(outcome, Failure):
            reason = f"shape inference failed: {outcome.reason}"
            found.findings.not_compared.append(NotCompared(side, "inner shapes", reason, Category.SHAPE))
    if found.findings.not_compared:
        return found
    for old_flow, new_flow in pairing.flows:
        old_types, new_types = (
            types_or_none(outcomes[side]).get(flow.graph, {}) for side, flow in (("old", old_flow), ("new", new_flow))
        )
        old_declared, new_declared = _declared(old_flow), _declared(new_flow)
        for new in new_flow.vertices:
            old = pairing.backward.get(new) if new in affected and new.node else None
            if not old:
                continue
            for old_name, new_name in zip(old.outputs, new.outputs, strict=False):
                if old_name and new_name and not (old_name in old_declared and new_name in new_declared):
                    before = old_types.get(old_name) or old_declared.get(old_name)
                    after = new_types.get(new_name) or new_declared.get(new_name)
                    _compare_value(found, symbols, (old, new), (old_name, new_name), before, after)
    return found


def _compare_value(
    found: Inferred,
    symbols: Symbols,
    site: Site,
    names: tuple[str, str],
    before: ValueType | None,
    after: ValueType | None,
) -> None:
    old, new = site
    assert old is not None and new is not None
    if before is not None and before == after:
        return
    before, after = symbols.without_generated(before), symbols.without_generated(after)
    if (
        before
        and after
        and contradicts(before, after)
        and contradicts(symbols.named(symbols.translate(before)), symbols.named(after))
    ):
        _add_shape_change(found.findings, value_target(old, new, *names, new.flow.path), before, after)
    # Where inference gives both a dtype and no rank, the shape is decided only when the model runs.
    elif new.uses and (before is None or after is None or (before.shape is None) != (after.shape is None)):
        side, name = ("new", names[1]) if after is None or after.shape is None else ("old", names[0])
        reason = "a change may have affected this shape, which is not declared and cannot be inferred"
        found.unknown.append((new, NotCompared(side, name, reason, Category.SHAPE)))


def _declared(flow: Flow) -> dict[str, ValueType]:
    return {name: each for name, each in flow.declared_types().items() if each.shape is not None or each.element}
