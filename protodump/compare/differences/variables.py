"""Compare weights that no edge leads to: a checkpoint's variables, or a lone tensor."""

from protodump.compare.changes import NotCompared
from protodump.compare.differences.findings import Findings, Subject
from protodump.compare.differences.nodes import rename
from protodump.compare.differences.tensors import compare_holders, compare_tensors, report_unpaired
from protodump.compare.normal import Side
from protodump.compare.pairing.matching import take_equals
from protodump.model.tensor import Tensor


def compare_variables(findings: Findings) -> None:
    pairing = findings.pairing
    old, new = pairing.old.model, pairing.new.model
    for side, model in (("old", old), ("new", new)):
        if "weights" in findings.policy.ignore:
            findings.unexamined += len(model.unread)
        else:
            findings.not_compared += [NotCompared(side, name, reason) for name, reason in model.unread.items()]
    if old.unread or new.unread:
        return
    olds, news, fingerprints = list(old.variables), list(new.variables), pairing.fingerprints
    pairs = take_equals(olds, news, lambda tensor: tensor.name)
    pairs += take_equals(olds, news, lambda tensor: fingerprints.of(tensor) if fingerprints.is_known(tensor) else None)
    if len(old.variables) == len(new.variables) == 1:
        pairs += take_equals(olds, news, lambda _: "the only one")
    pairing.variables = [*pairs, *((each, None) for each in olds), *((None, each) for each in news)]
    for before, after in pairs:
        subject = _variable_subject(pairing.old, pairing.new, before, after)
        compare_tensors(findings, subject, before, after, is_setting=False)
        compare_holders(findings, subject, before, after)
        if before.name != after.name:
            rename(findings, subject, before.name, after.name)
    for tensor in olds:
        report_unpaired(findings, "removed", _variable_subject(pairing.old, pairing.new, tensor, None), tensor)
    for tensor in news:
        report_unpaired(findings, "added", _variable_subject(pairing.old, pairing.new, None, tensor), tensor)


def _variable_subject(old_side: Side, new_side: Side, old: Tensor | None, new: Tensor | None) -> Subject:
    before, after = old_side.holder_of(old), new_side.holder_of(new)
    user = after or before
    things = [None if each is None else {"name": each.name} for each in (old, new)]
    used_by = [{"name": user.name, "op": user.op}] if user else []
    return Subject(
        "tensor", "", things[0], things[1], [(before, after)] if user else [], used_by=used_by, tensors=(old, new)
    )
