"""An `if` is written as an `if`: no condition hides in a loop, in a product or inside another condition."""

import ast
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

IN_LOOP = "a condition in what a loop runs over"
ONLY_LEAVES = "a loop that only raises or returns"
VAGUE_NAME = "a loop's variable named `each`"
IN_PRODUCT = "a product with a bool"
IN_SLICE = "a condition in a slice's step"
IN_ADDITION = "adding something or nothing"
NESTED = "a conditional expression inside another"

_COMPREHENSIONS = (ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)
_TESTS = ("bool", "any", "all", "isinstance", "startswith", "endswith")


def _is_bool(node: ast.AST) -> bool:
    """As far as its spelling tells."""
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.BoolOp(values=values):
            return any(map(_is_bool, values))
        case ast.Call(func=function):
            return _is_bool(function)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in _TESTS or name.lstrip("_").startswith(("is_", "has_", "are_"))
    return False


def _is_empty(node: ast.AST) -> bool:
    return ast.unparse(node) in ("()", "[]", "{}", "set()", "''", "b''")


def _is_something_or_nothing(node: ast.AST) -> bool:
    return isinstance(node, ast.IfExp) and (_is_empty(node.body) or _is_empty(node.orelse))


def _faults_of_loop(loop: ast.For) -> Iterator[str]:
    is_filtered = isinstance(loop.iter, ast.GeneratorExp) and any(part.ifs for part in loop.iter.generators)
    if is_filtered or isinstance(loop.iter, ast.IfExp):
        yield IN_LOOP
    if isinstance(loop.body[-1], ast.Raise | ast.Return | ast.Break) and len(loop.body) == 1:
        yield ONLY_LEAVES
    if any(isinstance(node, ast.Name) and node.id == "each" for node in ast.walk(loop.target)):
        yield VAGUE_NAME


def _faults(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.For():
            yield from _faults_of_loop(node)
        case _ if isinstance(node, _COMPREHENSIONS):
            if any(_is_something_or_nothing(part.iter) for part in node.generators):
                yield IN_LOOP
        case ast.BinOp(op=ast.Mult(), left=left, right=right) if _is_bool(left) or _is_bool(right):
            yield IN_PRODUCT
        case ast.Slice(step=ast.IfExp()):
            yield IN_SLICE
        case ast.AugAssign(value=value) | ast.YieldFrom(value=value) if _is_something_or_nothing(value):
            yield IN_ADDITION
        case ast.IfExp() if sum(isinstance(part, ast.IfExp) for part in ast.walk(node)) > 1:
            yield NESTED


def hidden_conditions(source: str) -> list[tuple[int, str]]:
    """The line and the sort of each."""
    return [(node.lineno, fault) for node in ast.walk(ast.parse(source)) for fault in _faults(node)]


def test_the_package_and_the_benchmarks_hide_no_condition():
    found = []
    for folder in ("protodump", "benchmarks"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            name = path.relative_to(ROOT).as_posix()
            found += [f"{name}:{line}: {fault}" for line, fault in hidden_conditions(path.read_text("utf-8"))]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("for output in outputs if differ else (): show(output)", IN_LOOP),
        ("for node in (node for node in nodes if node.name): show(node)", IN_LOOP),
        ("[user for user in (weight.users if weight else ())]", IN_LOOP),
        ("for error in errors: raise error", ONLY_LEAVES),
        ("for at, each in enumerate(nodes): show(each)", VAGUE_NAME),
        ("[match] * (match.distance <= limit)", IN_PRODUCT),
        ("'other ' * bool(causes)", IN_PRODUCT),
        ("' bias' * weight.is_bias", IN_PRODUCT),
        ("axes[:: -1 if turned else 1]", IN_SLICE),
        ("lines += [line] if line else []", IN_ADDITION),
        ("notes |= {} if usual else {'type': kind}", IN_ADDITION),
        ("'added' if new else 'removed' if old else ''", NESTED),
    ],
)
def test_each_sort_is_found(source, fault):
    assert hidden_conditions(source) == [(1, fault)]


@pytest.mark.parametrize(
    "source",
    [
        "for node in nodes:\n    if node.name:\n        return node",
        "[node for node in nodes if node.name]",
        "' ' * (width - len(name))",
        "axes[::-1]",
        "lines += [line] if is_short else wrap(line)",
    ],
)
def test_plain_code_passes(source):
    assert hidden_conditions(source) == []
