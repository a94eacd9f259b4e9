"""Gather connected added and removed nodes into rewrites. No table of known fusions is involved."""

from dataclasses import dataclass, field

from protodump.base.union import Union
from protodump.compare.changes import Change
from protodump.compare.differences.findings import Findings
from protodump.model.flow import Constant, Edge, Operand, Vertex


@dataclass
class Rewrite:
    changes: list[Change] = field(default_factory=list)
    # Ordered sets of the constants that its removed and added nodes, or its rewired inputs, use.
    old_constants: dict[Constant, None] = field(default_factory=dict)
    new_constants: dict[Constant, None] = field(default_factory=dict)


def find_rewrites(findings: Findings) -> list[Rewrite]:
    """Every added, removed or rewired node so far belongs to exactly one. Some hold only a rewiring."""
    pairing = findings.pairing
    union: Union[object] = Union()
    loose: dict[Vertex, Change] = {}
    for change in findings.changes:
        if change.kind in ("added", "removed") and change.subject == "node":
            old, new = change.sites[0]
            loose[old or new] = change  # type: ignore[index]
    operands: dict[Change, tuple[list[Operand], list[Operand]]] = {}
    for vertex, change in loose.items():
        operands[change] = (vertex.inputs, []) if change.kind == "removed" else ([], vertex.inputs)
        for source in vertex.sources():
            if source in loose:
                union.join(change, loose[source])
        # A dead end has no user to tie it to its replacement, so what it reads has to.
        if all(
            user.kind == "output" and user not in pairing.forward and user not in pairing.backward
            for user, _ in vertex.uses
        ):
            for source in vertex.sources():
                union.join(change, ("ends after", pairing.forward.get(source, source)))
    for change in findings.changes:
        old, new = change.sites[0] if change.kind == "rewired" else (None, None)
        if old is None or new is None:
            continue
        operands[change] = ([], [])
        if change.field == "control inputs":
            for source in (*old.controls, *new.controls):
                if source in loose:
                    union.join(change, loose[source])
        elif change.field == "inputs":
            _join_inputs(union, loose, change, operands)
    rewrites: dict[object, Rewrite] = {}
    for key, (olds, news) in operands.items():
        rewrite = rewrites.setdefault(union.root(key), Rewrite())
        rewrite.changes.append(key)
        rewrite.old_constants |= {each: None for each in olds if isinstance(each, Constant)}
        rewrite.new_constants |= {each: None for each in news if isinstance(each, Constant)}
    return list(rewrites.values())


def _join_inputs(
    union: Union[object],
    loose: dict[Vertex, Change],
    change: Change,
    operands: dict[Change, tuple[list[Operand], list[Operand]]],
) -> None:
    """Each rewired input ties its old source to its new one. Two inputs of one node stay two rewrites."""
    old, new = change.sites[0]
    assert old is not None and new is not None
    explained_by, unexplained = None, False
    for slot in change.slots:
        before, after = (each.inputs[slot] if slot < len(each.inputs) else None for each in (old, new))
        ends = [loose[each.source] for each in (before, after) if isinstance(each, Edge) and each.source in loose]
        owner = ends[0] if ends else change
        operands[owner] = ([*operands[owner][0], before], [*operands[owner][1], after])
        if ends:
            union.join(ends[0], ends[-1])
            explained_by = explained_by or owner
        else:
            unexplained = True
    if explained_by is not None and not unexplained:
        union.join(change, explained_by)
