"""The rules that a team sets for itself: sizes, an opset, and lists of ops."""

from collections import Counter
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.layers import text_of
from protodump.analysis.graph.weight import Weight
from protodump.analysis.rules.findings import Finding, Rule, Unchecked, at_node
from protodump.analysis.rules.graphs import op_nodes
from protodump.analysis.summary.totals import parameters_in, totals_of
from protodump.model.text import size_text


def over_size(side: Analysis, most: int) -> Iterator[Finding | Unchecked]:
    size = side.original.file_bytes()
    if side.model.snapshot_of:
        yield Unchecked("its size", "a snapshot does not record the size of its model")
    elif size > most:
        texts = [size_text(each) for each in (size, most)]
        own, limit = texts if texts[0] != texts[1] else (f"{size:,} bytes", f"{most:,}")
        message = f"it takes {own}, and max-size is {limit}"
        yield _with_largest_layer(side, Rule.MAX_SIZE, message, lambda each: each.tensor.nominal_bytes, size_text)


def over_parameters(side: Analysis, most: int) -> Iterator[Finding]:
    if (count := totals_of(side).parameters) > most:
        message = f"it has {count:,} parameters, and max-parameters is {most:,}"
        yield _with_largest_layer(
            side, Rule.MAX_PARAMETERS, message, lambda each: parameters_in(side, each), "{:,}".format
        )


def _with_largest_layer(
    side: Analysis, rule: Rule, message: str, size_of: Callable[[Weight], int], text: Callable[[int], str]
) -> Finding:
    sizes: Counter[str] = Counter()
    for weight in side.weights:
        sizes[text_of(side.layers.of_weight(weight))] += size_of(weight)
    layer, size = max(sizes.items(), key=lambda each: each[1], default=("", 0))
    return Finding(rule, message, "", layer, f"the largest layer is {layer}, with {text(size)}" if layer else "")


def over_opset(side: Analysis, most: int) -> Iterator[Finding]:
    imports = [*side.model.opsets, *(each for function in side.model.functions for each in function.opsets)]
    newest = max((version for domain, version in imports if domain in ("", side.dialect.default_domain)), default=0)
    # Only ONNX has a domain of standard ops.
    if newest > most and side.dialect.default_domain:
        yield Finding(Rule.MAX_OPSET, f"its opset is {newest}, and max-opset is {most}")


def unlisted_ops(side: Analysis, allowed: tuple[str, ...]) -> Iterator[Finding]:
    """A standard op's name does not admit its namesake in another domain."""
    is_allowed = cache(lambda op: is_listed(op, allowed))
    for vertex in op_nodes(side):
        if not is_allowed(vertex.op):
            yield at_node(side, vertex, Rule.ALLOW_OPS, f"{vertex.op} is not in allow-ops")


def denied_ops(side: Analysis, denied: tuple[str, ...]) -> Iterator[Finding]:
    is_denied = cache(lambda op: is_listed(op, denied, by_bare_name=True))
    for vertex in side.all_vertices():
        if vertex.node and is_denied(vertex.op):
            yield at_node(side, vertex, Rule.DENY_OPS, f"{vertex.op} is in deny-ops")


def is_listed(op: str, patterns: tuple[str, ...], by_bare_name: bool = False) -> bool:
    """The last pattern that matches counts."""
    domain, _, bare_name = op.rpartition("::")
    for pattern in reversed(patterns):
        wanted = _plain(pattern.lstrip("!"))
        names = [op, bare_name] if by_bare_name else [op]
        if not domain and wanted.startswith("ai.onnx."):
            names.append(f"ai.onnx::{op}")
        if any(fnmatchcase(_plain(name), wanted) for name in names):
            return not pattern.startswith("!")
    return False


def _plain(text: str) -> str:
    # People write com.microsoft::Gelu, com.microsoft:Gelu and com.microsoft.Gelu.
    return text.lower().replace("::", ".").replace(":", ".")
