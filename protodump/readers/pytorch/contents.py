"""Split what a pickle holds into named tensors and plain data.

    {"epoch": 3, "model": {"fc.weight": tensor}}      the tensor model.fc.weight, and {"epoch": 3}

A module's tensors get the names that its state dict would give them.
"""

from typing import Any

from protodump.base import limits
from protodump.base.errors import Malformed
from protodump.model.blob import MemoryBlob
from protodump.model.readings import ORDER
from protodump.model.remainder import Bag, Remainder
from protodump.model.tensor import Tensor
from protodump.readers.plain import plain_number
from protodump.readers.pytorch.arrays import array_of, bytes_of
from protodump.readers.pytorch.scripted import MANGLING
from protodump.readers.pytorch.tensors import TensorMaker
from protodump.readers.pytorch.unpickling import Name, Record

_ORDERED_DICT = "collections.OrderedDict"
_DICTS = ("dict", _ORDERED_DICT)
_SETS = ("set", "builtins.set", "builtins.frozenset")
_MODULE_PARTS = ("_parameters", "_buffers", "_modules")
_LONGEST_NAME, _BYTES_AN_ITEM = 1000, 100
TENSOR = "(a tensor)"


class Contents:
    def __init__(self, maker: TensorMaker, tensors: dict[str, Tensor], notes: Remainder) -> None:
        """It adds to `tensors` and `notes`."""
        self._maker, self._tensors, self._notes = maker, tensors, notes
        self._items = 0
        self.orders: Remainder = {}  # the keys of each container whose order means something
        self.classes: dict[str, str] = {}  # of the objects, by their paths
        self._open: dict[int, tuple[str, Any]] = {}  # the values around the one at hand, by identity

    def split(self, value: Any, path: str = "") -> Remainder:
        plain = self._plain(value, path)
        if isinstance(plain, dict) and not path:
            return plain
        return {} if plain is TENSOR or plain == [] else {path or "value": plain}

    def _spend(self, items: int) -> None:
        self._items += items
        if self._items > limits.MAX_PICKLE_ITEMS:
            raise Malformed(
                f"its pickle holds or repeats over {limits.MAX_PICKLE_ITEMS:,} items; save large data as tensors"
            )

    def _plain(self, value: Any, path: str) -> Any:
        self._spend(1 + (len(value) // _BYTES_AN_ITEM if isinstance(value, str | bytes) else 0))
        if isinstance(value, Name):
            return MANGLING.sub("", value.text)
        if isinstance(value, int) and value.bit_length() > 64:
            self._spend(value.bit_length() // _BYTES_AN_ITEM)
        if (content := bytes_of(value)) is not None:
            self._spend(len(content) // _BYTES_AN_ITEM)
            return Tensor("", "bytes", (), MemoryBlob(content))
        if not isinstance(value, Record | tuple):
            return plain_number(value)
        if id(value) in self._open:
            return self._way_back(value)
        if len(self._open) >= limits.MAX_NESTING:
            raise Malformed(f"its pickle nests more than {limits.MAX_NESTING} deep")
        self._open[id(value)] = path, value
        plain = self._listed(value, path) if isinstance(value, tuple) else self._record(value, path)
        del self._open[id(value)]
        return plain

    def _way_back(self, value: Any) -> str:
        """An object may know its owner. A list that holds itself is nothing that a model needs."""
        keys = list(self._open)
        circle = [self._open[key][1] for key in keys[keys.index(id(value)) :]]
        if all(isinstance(each, tuple) or each.name in (*_DICTS, *_SETS, "list") for each in circle):
            raise Malformed("its pickle has a list or a dict that holds itself, and so nests without end")
        return f"(the same as {self._open[id(value)][0] or 'the whole'})"

    def _listed(self, items: Any, path: str) -> list[Any]:
        found = [self._plain(each, _inside(path, str(at))) for at, each in enumerate(items)]
        return [] if all(each is TENSOR for each in found) else found

    def _entries(self, entries: list[tuple[Any, Any]], path: str) -> Remainder:
        found: Remainder = {}
        for key, value in entries:
            name = key if isinstance(key, str) else str(self._plain(key, path))[:_LONGEST_NAME]
            self._spend(len(name) // _BYTES_AN_ITEM)
            name = name if name not in found else f"{name} ({len(found)})"
            count = len(self._tensors)
            plain = self._plain(value, _inside(path, name))
            # A list or a dict of tensors alone is all in their names.
            if plain is not TENSOR and not (plain in ([], {}) and len(self._tensors) > count):
                found[name] = plain
        return found

    def _record(self, record: Record, path: str) -> Any:
        if made := self._maker.made(record, path):
            return self._tensor(*made)
        if (array := array_of(record)) is not None:
            self._spend(array.nominal_bytes // _BYTES_AN_ITEM)
            return _simplest(array)
        listed = record.arguments[0] if len(record.arguments) == 1 else None
        items = listed.items if isinstance(listed, Record) and listed.name == "list" else record.items
        if record.name in ("list", *_SETS) and record.state is None and not record.entries:
            return Bag(self._listed(items, path)) if record.name in _SETS else self._listed(items, path)
        if record.name in _DICTS and (not record.arguments or items is not record.items):
            # Python 2 gave an ordered dict its entries as a list of pairs.
            pairs = [tuple(each.items) if isinstance(each, Record) else each for each in items]
            if all(type(each) is tuple and len(each) == 2 for each in pairs):
                self._spend(len(pairs))
                if record.state is not None:
                    self._notes[_inside(path, "module versions")] = self._plain(
                        record.state, _inside(path, "__state__")
                    )
                entries, count = [*pairs, *record.entries], len(self._tensors)
                plain = self._entries(entries, path)
                # A state dict is loaded by name, and so is its table of versions.
                if record.name == _ORDERED_DICT and len(self._tensors) == count and not path.endswith("_metadata"):
                    self._keep_order(entries, path)
                return plain
        return self._object(record, path)

    def _keep_order(self, entries: list[tuple[Any, Any]], path: str) -> None:
        self._spend(len(entries))
        keys = [str(key)[:_LONGEST_NAME] for key, _ in entries if isinstance(key, str) or _is_small_number(key)]
        # Keys that count from 0 give their order themselves.
        if len(keys) > 1 and keys != [str(at) for at in range(len(keys))]:
            self.orders[f"{ORDER} of {path or 'the whole'}"] = keys

    def _object(self, record: Record, path: str) -> Remainder:
        state = record.state
        self.classes[path] = record.name
        has_attributes = isinstance(state, Record) and state.name == "dict"
        entries: list[tuple[Any, Any]] = [("__class__", record.maker), *record.entries]
        attributes = state.entries if has_attributes else []
        for key, value in attributes:
            is_container = isinstance(value, Record) and value.name in (*_DICTS, *_SETS)
            # Any module may run its children in turn, as Sequential does. A ParameterDict lists its order apart.
            if is_container and (key == "_modules" or (key == "_keys" and record.name.endswith(".ParameterDict"))):
                self._keep_order(value.entries, path)
            if is_container and isinstance(key, str) and key in _MODULE_PARTS:
                entries += value.entries
            # Every release of PyTorch gives a module more tables of hooks, all empty.
            elif not (
                is_container
                and isinstance(key, str)
                and key.endswith(("_hooks", "_kwargs", "_called"))
                and not value.entries
            ):
                entries.append((key, value))
        rest = {
            "__arguments__": record.arguments,
            "__items__": tuple(record.items),
            "__state__": None if has_attributes else state,
        }
        self._spend(len(entries) + len(record.items))
        return self._entries(
            entries + [(key, each) for key, each in rest.items() if each is not None and each != ()], path
        )

    def _tensor(self, tensor: Tensor, attributes: list[Any]) -> str:
        if len(self._tensors) >= limits.MAX_TENSORS:
            raise Malformed(f"it has over {limits.MAX_TENSORS:,} tensors")
        if tensor.name in self._tensors:
            tensor.name = f"{tensor.name} ({len(self._tensors)})"
        self._tensors[tensor.name] = tensor
        if found := [each for each in self._listed(attributes, _inside(tensor.name, "__state__")) if each]:
            tensor.remainder["attributes"] = found
        return TENSOR


def _is_small_number(key: Any) -> bool:
    return isinstance(key, int) and key.bit_length() <= 64


def _inside(path: str, name: str) -> str:
    return (f"{path}.{name}" if path else name)[:_LONGEST_NAME]


def _simplest(array: Tensor) -> Any:
    values = array.values() if not array.shape and not array.dtype.startswith("complex") else None
    return plain_number(values[0]) if values else array
