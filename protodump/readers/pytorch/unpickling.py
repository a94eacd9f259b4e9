"""Interpret a pickle's opcodes into inert records. A call is written down, and never made.

Nothing is hashed or compared here, so no value can cost more than the opcodes that built it.
"""

import pickletools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from protodump.base import limits
from protodump.base.errors import Malformed


@dataclass(frozen=True)
class Name:
    """Of a class or a function, with its module."""

    text: str


@dataclass(eq=False)
class Record:
    """What calling `maker` would have made, and what was then put into it. A plain container has a name for a maker."""

    maker: Any
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: list[Any] = field(default_factory=list)
    entries: list[tuple[Any, Any]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.maker.text if isinstance(self.maker, Name) else ""


class Pickle(NamedTuple):
    value: Any
    discarded: list[Any]  # what it made with a call, and then left out of its value
    has_calls: bool


DICT, LIST, SET, STORED = (Name(each) for each in ("dict", "list", "set", "persistent id"))
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_DICT": DICT, "EMPTY_LIST": LIST, "EMPTY_SET": SET}
_LITERALS = ("INT", "LONG", "FLOAT", "STRING", "UNICODE", "BYTE")


def unpickled(file: IO[bytes], on_stored: Callable[[Record], None] = lambda _: None) -> Pickle:
    """Reads one pickle, and leaves the file just after it."""
    machine = _Machine(on_stored)
    try:
        # The oldest opcodes are unescaped by a codec that warns.
        with warnings.catch_warnings(action="ignore"):
            for count, (opcode, argument, _) in enumerate(pickletools.genops(file)):
                if count > limits.MAX_PICKLE_STEPS:
                    raise Malformed(
                        f"its pickle has over {limits.MAX_PICKLE_STEPS:,} steps; save large data as tensors"
                    )
                machine.step(opcode.name, argument)
        return machine.result()
    except (IndexError, KeyError, TypeError):
        raise Malformed("its pickle uses something that it never made") from None
    except (ValueError, OverflowError, MemoryError) as error:
        raise Malformed(f"its pickle is cut short or damaged: {str(error)[:100]}") from None


class _Machine:
    def __init__(self, on_stored: Callable[[Record], None]) -> None:
        self.stack: list[Any] = []
        self._outer: list[list[Any]] = []  # the stacks under each mark
        self._memo: dict[int, Any] = {}
        self._on_stored = on_stored
        self._calls: list[Record] = []

    def result(self) -> Pickle:
        value = self.stack.pop()
        reached, pending = set[int](), [value] if self._calls else []
        while pending:
            item = pending.pop()
            if isinstance(item, Record | tuple) and id(item) not in reached:
                reached.add(id(item))
                if isinstance(item, Record):
                    pending += [item.maker, item.arguments, item.state, *item.items, *item.entries]
                else:
                    pending += item
        return Pickle(value, [call for call in self._calls if id(call) not in reached], bool(self._calls))

    def _marked(self) -> list[Any]:
        items, self.stack = self.stack, self._outer.pop()
        return items

    def _last(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _top(self) -> Record:
        if not isinstance(top := self.stack[-1], Record):
            raise TypeError
        return top

    def step(self, name: str, argument: Any) -> None:
        if name.endswith("PUT") or name == "MEMOIZE":
            self._memo[len(self._memo) if argument is None else argument] = self.stack[-1]
        elif name == "MARK":
            self._outer.append(self.stack)
            self.stack = []
        elif name in ("APPEND", "APPENDS", "ADDITEMS"):
            items = self._last(1) if name == "APPEND" else self._marked()
            self._top().items += items
        elif name in ("SETITEM", "SETITEMS"):
            entries = _in_pairs(self._last(2) if name == "SETITEM" else self._marked())
            self._top().entries += entries
        elif name == "BUILD":
            state = self.stack.pop()
            self._top().state = state if self._top().state is None else (self._top().state, state)
        elif name == "POP" and self.stack:
            self.stack.pop()
        elif name in ("POP", "POP_MARK"):
            self._marked()
        elif name not in ("PROTO", "FRAME", "STOP", "READONLY_BUFFER"):
            made = self._made(name, argument)
            self.stack.append(made)

    def _made(self, name: str, argument: Any) -> Any:
        if name.endswith("GET"):
            return self._memo[argument]
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name in _EMPTY:
            return Record(_EMPTY[name])
        if name.startswith("TUPLE"):
            return tuple(self._last(int(name[-1])) if name[-1].isdigit() else self._marked())
        if name in ("LIST", "FROZENSET"):
            return Record(LIST if name == "LIST" else SET, items=self._marked())
        if name == "DICT":
            return Record(DICT, entries=_in_pairs(self._marked()))
        if name in ("PERSID", "BINPERSID"):
            self._on_stored(stored := Record(STORED, (argument or self.stack.pop(),)))
            return stored
        if name == "DUP":
            return self.stack[-1]
        if any(each in name for each in _LITERALS):
            return bytes(argument) if isinstance(argument, bytearray) else argument
        made = self._called(name, argument)
        if isinstance(made, Record):
            self._calls.append(made)
        return made

    def _called(self, name: str, argument: Any) -> Any:
        if name == "GLOBAL":
            return _name(*argument.split(" ", 1))
        if name == "STACK_GLOBAL":
            return _name(*self._last(2))
        if name.startswith("EXT"):
            return Name(f"extension {argument}")
        if name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            maker, arguments, *keywords = self._last(3 if name == "NEWOBJ_EX" else 2)
            if type(arguments) is not tuple:
                raise TypeError
            return Record(maker, (*arguments, *keywords) if keywords else arguments)
        if name in ("INST", "OBJ"):
            items = [_name(*argument.split(" ", 1)), *self._marked()] if name == "INST" else self._marked()
            return Record(items[0], tuple(items[1:]))
        raise ValueError(f"{name} needs data from outside the file")


def _name(module: str, name: str) -> Name:
    if not (isinstance(module, str) and isinstance(name, str)) or len(module) + len(name) > 1000:
        raise TypeError
    return Name(f"{'builtins' if module == '__builtin__' else module}.{name}")


def _in_pairs(items: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(items[::2], items[1::2], strict=True))
