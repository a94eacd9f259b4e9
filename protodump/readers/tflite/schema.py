"""TFLite's tables and enums, from the code that FlatBuffers generated for LiteRT's Python package.

That code is read as text. Importing it would load NumPy and define 400 classes, of which a file needs ten, and its
accessors need the whole file in memory. A field that is not understood here is treated as one that the schema lacks.
"""

import ast
import re
from functools import cache
from typing import Any, NamedTuple

from protodump.base import extras

STRING, UNION = "string", "union"
_NUMBERS = {"Bool": "?", "Float32": "f", "Float64": "d", "Int8": "b", "Int16": "h", "Int32": "i", "Int64": "q"}
_NUMBERS |= {f"Uint{name[3:]}": code.upper() for name, code in _NUMBERS.items() if name.startswith("Int")}
_ACCESSOR = re.compile(r"def (\w+)\(self(, j)?\):\n.*Offset\((\d+)\)\)\n((?: {8}.*\n)+)")
_DEFAULT = re.compile(r"return (-?[\d.]+|True|False)\n\Z")


class TableField(NamedTuple):
    name: str
    holds: str  # a number's struct code, STRING, UNION, or the name of a table
    is_list: bool
    default: Any = None  # of a number


@cache
def _classes() -> dict[str, str]:
    source = extras.TFLITE.path("schema_py_generated.py").read_text("utf-8")
    return {each[: each.find("(")]: each for each in source.split("\nclass ")}


@cache
def enum(name: str) -> dict[int, str]:
    """A union is one too: it has the names of its tables."""
    members = re.findall(r"(?m)^    (\w+) = (-?\d+)$", _classes().get(name, ""))
    return {int(number): member for member, number in members}


@cache
def fields(table: str) -> dict[int, TableField]:
    """By slot. Empty for a table that the schema lacks."""
    found: dict[int, TableField] = {}
    for name, takes_index, offset, body in _ACCESSOR.findall(_classes().get(table, "")):
        slot = (int(offset) - 4) // 2
        # Later accessors of a list only give its length and the like.
        if slot not in found and (holds := _held(body)):
            default = _DEFAULT.search(body) if is_number(holds) and not takes_index else None
            snake_case = re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()
            found[slot] = TableField(snake_case, holds, bool(takes_index), default and ast.literal_eval(default[1]))
    return found


def is_number(holds: str) -> bool:
    return len(holds) == 1


def _held(accessor: str) -> str | None:
    if number := re.search(r"\.Get\(flatbuffers\.number_types\.(\w+)Flags", accessor):
        return _NUMBERS.get(number[1])
    if table := re.search(r"obj = (\w+)\(\)", accessor):
        return table[1]
    if ".String(" in accessor:
        return STRING
    return UNION if ".Union(" in accessor else None


def standard_ops() -> set[str]:
    return set(enum("BuiltinOperator").values())
