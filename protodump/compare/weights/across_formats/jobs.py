"""What a matrix is for in a transformer's layer: as its name says, and as the graph uses its result."""

import re
from collections.abc import Iterator

from protodump.analysis.analysis import Analysis
from protodump.analysis.graph.flow import Edge, Vertex

ATTENTION = ("Q", "K", "V")
_NAMES = {"Q": "q|wq|query", "K": "k|wk|key", "V": "v|wv|value", "the gate": "gate", "what is gated": "up"}
_PRODUCT = re.compile("matmul|gemm|linear|fully_connected|conv", re.IGNORECASE)
_FUSED_ATTENTION = re.compile("attention$", re.IGNORECASE)
_ACTIVATION = re.compile("sigmoid|logistic|silu|swish|gelu|relu|erf|tanh", re.IGNORECASE)
# Rotary positions and repeated heads put many nodes between a matrix and its attention.
_MOST_PASSED = 100


def job_by_name(name: str) -> str:
    words = re.split(r"[./_]", name.lower())
    found = [job for job, pattern in _NAMES.items() if any(re.fullmatch(pattern, word) for word in words)]
    return found[0] if len(found) == 1 else ""


def job_in_graph(side: Analysis, user: Vertex) -> str:
    """`user` multiplies by the matrix. Nothing, unless the graph shows one job."""
    onward = list(_up_to_products(side, user))
    jobs = {_job_at(side, vertex, slot) for vertex, slot in onward} - {""}
    if jobs:
        return jobs.pop() if len(jobs) == 1 else ""
    if any(_ACTIVATION.search(vertex.op) for vertex, _ in onward):
        return "the gate"
    is_gated = any(vertex.op.lower() in ("mul", "multiply") and _has_two_edges(vertex) for vertex, _ in onward)
    return "what is gated" if is_gated else ""


def _job_at(side: Analysis, vertex: Vertex, slot: int) -> str:
    if not _has_two_edges(vertex):
        return ""
    if _FUSED_ATTENTION.search(vertex.op):
        return ATTENTION[slot] if slot < len(ATTENTION) else ""
    if "matmul" not in vertex.op.lower():
        return ""
    if any("softmax" in later.op.lower() for later, _ in _up_to_products(side, vertex)):
        return "K" if slot else "Q"
    return "V" if slot else ""


def _has_two_edges(vertex: Vertex) -> bool:
    return isinstance(vertex.operand(0), Edge) and isinstance(vertex.operand(1), Edge)


def _up_to_products(side: Analysis, start: Vertex) -> Iterator[tuple[Vertex, int]]:
    """The uses that its result reaches, up to and with the next products."""
    front, passed = [start], {start}
    while front and len(passed) < _MOST_PASSED:
        for user, slot in front.pop(0).uses[:_MOST_PASSED]:
            if side.ops.reads_only_shape(user):
                continue
            yield user, slot
            if user not in passed and not (_PRODUCT.search(user.op) or _FUSED_ATTENTION.search(user.op)):
                passed.add(user)
                front.append(user)
