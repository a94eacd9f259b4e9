"""Compare two tensors that stand for each other: as a setting, or as a weight."""

import struct
from types import SimpleNamespace
from typing import Any

from protodump.base.errors import Unreadable
from protodump.base.progress import progress
from protodump.compare.changes import Bare, Change, NotCompared
from protodump.compare.differences.attributes import compare_values
from protodump.compare.differences.findings import Findings, Subject
from protodump.compare.differences.remainders import compare_extras, resolve_both
from protodump.compare.normal import by_name
from protodump.model import dtypes
from protodump.model.blob import CHUNK, Missing
from protodump.model.dialect import Quantization
from protodump.model.flow import Constant
from protodump.model.tensor import Tensor
from protodump.model.text import small_values, tensor_text
from protodump.model.types import shape_text

Quantizations = tuple[Quantization | None, Quantization | None]


def first_difference(old: Tensor, new: Tensor) -> int | None:
    """An offset before which the data agree, or None if they agree throughout."""
    if old.data is None or new.data is None:
        return None if old.data is new.data else 0
    if old.known_digest or new.known_digest:
        return None if old.digest() == new.digest() else 0
    if old.data.size != new.data.size:
        return 0
    if old.data.identity is not None and old.data.identity == new.data.identity:
        return None
    for index, (ours, theirs) in enumerate(zip(old.data.chunks(), new.data.chunks(), strict=True)):
        if ours != theirs:
            return index * CHUNK
        progress.advance(len(ours))
    return None


def compare_tensors(findings: Findings, subject: Subject, old: Tensor, new: Tensor, is_setting: bool) -> None:
    policy = findings.policy
    if policy.skips_tensor((old.name, new.name), [user["name"] for user in subject.used_by or ()]):
        findings.unexamined += 1
        return
    try:
        if is_setting:
            _compare_setting(findings, subject, old, new)
        elif "weights" in policy.ignore:
            findings.unexamined += 1
            _report_shape(findings, subject, old, new)
        else:
            _compare_weight(findings, subject, old, new)
    except Unreadable as error:
        _note_unread(findings, old, new, "attribute" if is_setting else "weights", error)
        if is_setting and old.type != new.type:
            findings.add("attribute", "changed", subject, "value", Bare(old.type), Bare(new.type))
        elif not is_setting:
            _report_shape(findings, subject, old, new)
            if old.dtype != new.dtype:
                findings.add("weights", "changed", subject, "dtype", Bare(old.dtype), Bare(new.dtype))


def _note_unread(findings: Findings, old: Tensor, new: Tensor, category: str, error: Unreadable) -> None:
    found = []
    for side, tensor in (("old", old), ("new", new)):
        try:
            if tensor.data is not None and not tensor.known_digest:
                tensor.data.head(1)
        except Unreadable as own:
            found.append(NotCompared(side, tensor.name, str(own), category))
    if not found:
        side = "old" if _fails_to_digest(old) else "new"
        found.append(NotCompared(side, old.name if side == "old" else new.name, str(error), category))
    findings.not_compared += found


def _fails_to_digest(tensor: Tensor) -> bool:
    try:
        tensor.digest()
    except Unreadable:
        return True
    return False


def _compare_setting(findings: Findings, subject: Subject, old: Tensor, new: Tensor) -> None:
    if first_difference(old, new) is None and old.type == new.type:
        return
    before, after = small_values(old), small_values(new)
    if old.dtype != new.dtype and old.shape == new.shape and _is_cast(old, new):
        findings.add("attribute", "changed", subject, "dtype", Bare(old.dtype), Bare(new.dtype))
        return
    if old.dtype != new.dtype or None in (before, after) or repr(before) == repr(after) or len(old.shape) > 1:
        before, after = Bare(tensor_text(old)), Bare(tensor_text(new))
    flows = findings.pairing.old.main, findings.pairing.new.main
    findings.add(
        "attribute", "changed", subject, "value", *resolve_both(findings, flows, "attribute", before, after) or ()
    )


def _is_cast(old: Tensor, new: Tensor) -> bool:
    """Whether the values are the same but for rounding."""
    if small_values(old) is None or small_values(new) is None:
        return False
    ours, theirs = old.values() or [], new.values() or []
    narrow = min((old, new), key=lambda tensor: dtypes.facts(tensor.dtype).bits).dtype
    if narrow not in ("float16", "float32"):
        return ours == theirs
    layout = f"<{len(ours)}{dtypes.facts(narrow).struct_code}"
    try:
        return struct.pack(layout, *ours) == struct.pack(layout, *theirs)
    except (struct.error, OverflowError):
        return False


def _report_shape(findings: Findings, subject: Subject, old: Tensor, new: Tensor, delta: Any = None) -> None:
    if old.shape != new.shape:
        shown = Bare(shape_text(old.shape)), Bare(shape_text(new.shape))
        findings.add("shape", "changed", subject, "shape", *shown).delta = delta


def _compare_weight(findings: Findings, subject: Subject, old: Tensor, new: Tensor) -> None:
    start = first_difference(old, new) if old.count == new.count else 0
    findings.weights_compared += 1
    tolerance = findings.policy.tolerance
    quantizations = (
        _quantizations(findings, subject) if start is not None or old.dtype != new.dtype or tolerance else (None, None)
    )
    is_rescaled = _is_rescaled(quantizations)
    # A scale that moves within the tolerance may still move the real values beyond it.
    if start is None and old.dtype == new.dtype and not is_rescaled:
        _report_shape(findings, subject, old, new)
        return
    retyped = ("dtype", Bare(old.dtype), Bare(new.dtype)) if old.dtype != new.dtype else ()
    # Stored integers are compared as they are while they mean the same, unless a tolerance asks for real units.
    if not retyped and (None in quantizations or not (is_rescaled or tolerance)):
        quantizations = None, None
    delta = None
    if old.count == new.count and _has_values(old) and _has_values(new):
        from protodump.compare.measure import measure

        delta = measure(old, new, quantizations, tolerance, start if start and not retyped else 0)
        kinds = {dtypes.facts(each.dtype).kind for each in (old, new)}
        # Integers of an unknown scale say nothing of how far real values moved.
        if kinds == {"float", "int"} and not delta.get("dequantized") and delta["changed"]:
            delta = None
    only_moved = delta is not None and "transposed" in delta and not delta["changed"] and not retyped
    turned = {"transposed": delta["transposed"]} if delta and "transposed" in delta else None
    _report_shape(findings, subject, old, new, delta if only_moved else turned)
    if not retyped and old.shape != new.shape and (only_moved or old.count != new.count):
        return
    if delta is not None and findings.policy.tolerance and not (retyped or only_moved or delta["changed"]):
        findings.tolerated += 1
    elif delta is not None or retyped:
        findings.add("weights", "changed", subject, *retyped).delta = delta
    else:
        _report_unmeasured(findings, subject, old, new)


def _has_values(tensor: Tensor) -> bool:
    # A snapshot has a digest and no values. Any other tensor that cannot be read raises.
    return not (tensor.known_digest and _is_missing(tensor)) and tensor.is_numeric()


def _report_unmeasured(findings: Findings, subject: Subject, old: Tensor, new: Tensor) -> None:
    if findings.policy.tolerance is not None and dtypes.facts(old.dtype).width:
        for side, tensor, model in (("old", old, findings.pairing.old.model), ("new", new, findings.pairing.new.model)):
            if model.from_snapshot and tensor.data is not None and not _has_values(tensor):
                reason = "its digest differs, and a tolerance needs the values, which a snapshot lacks"
                findings.not_compared.append(NotCompared(side, tensor.name, reason))
                return
    change = findings.add("weights", "changed", subject, "value", Bare(tensor_text(old)), Bare(tensor_text(new)))
    if old.dtype == "string" and old.shape == new.shape and not (_is_missing(old) or _is_missing(new)):
        pairs = enumerate(zip(old.strings(), new.strings(), strict=False))
        differing = [index for index, (ours, theirs) in pairs if ours != theirs]
        if differing:
            change.delta = {"changed": len(differing), "total": old.count, "first_at": differing[0]}


def _is_missing(tensor: Tensor) -> bool:
    return tensor.data is None or isinstance(tensor.data, Missing)


def _quantizations(findings: Findings, subject: Subject) -> Quantizations:
    ours, theirs = subject.constants
    if ours is None or theirs is None:
        return None, None
    return findings.pairing.old.dialect.quantization(ours), findings.pairing.new.dialect.quantization(theirs)


def _is_rescaled(quantizations: Quantizations) -> bool:
    before, after = quantizations
    if before is None or after is None:
        return False
    parts = zip(before, after, strict=True)
    return any(a.digest() != b.digest() for a, b in parts if isinstance(a, Tensor) and isinstance(b, Tensor))


def compare_holders(findings: Findings, subject: Subject, old: Constant | Tensor, new: Constant | Tensor) -> None:
    """All but the values: the remainders of the tensors, and of the nodes that hold them."""
    if _is_bare(old) and _is_bare(new):
        return
    ours, theirs = _extras(old), _extras(new)
    main = findings.pairing.old.main, findings.pairing.new.main
    scopes = (old.flow, new.flow) if isinstance(old, Constant) and isinstance(new, Constant) else main
    compare_extras(findings, subject, scopes, ours, theirs)
    for name in sorted(ours.attributes.keys() | theirs.attributes.keys()):
        compare_values(findings, lambda: subject, scopes, name, ours.attributes.get(name), theirs.attributes.get(name))


def _is_bare(holder: Constant | Tensor) -> bool:
    tensor, node = (holder.tensor, holder.node) if isinstance(holder, Constant) else (holder, None)
    if tensor.remainder or tensor.notes or tensor.sparse:
        return False
    return node is None or not (node.remainder or node.notes or by_name(node.attributes))


def _extras(holder: Constant | Tensor) -> SimpleNamespace:
    tensor, node = (holder.tensor, holder.node) if isinstance(holder, Constant) else (holder, None)
    remainder = tensor.remainder | {"sparse": True} if tensor.sparse else tensor.remainder
    if node is None:
        return SimpleNamespace(remainder=remainder, notes=tensor.notes, attributes={})
    notes = {f"tensor {key}" if key in node.notes else key: note for key, note in tensor.notes.items()}
    fields = {f"node {key}": value for key, value in node.remainder.items()}
    return SimpleNamespace(remainder=remainder | fields, notes=notes | node.notes, attributes=by_name(node.attributes))


def report_unpaired(findings: Findings, kind: str, subject: Subject, tensor: Tensor) -> Change:
    values = small_values(tensor, 8) if tensor.dtype in ("int64", "int32", "float32") else None
    shown = Bare(tensor.type if values is None else f"{tensor.type} {values}")
    return findings.add("structure", kind, subject, "type", *((shown, None) if kind == "removed" else (None, shown)))
