"""The records that stand for tensors: views of a storage, and the quantized and sparse ones built on those."""

import math
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from protodump.base.errors import Malformed
from protodump.model import dtypes
from protodump.model.blob import Blob, Lazy, MemoryBlob
from protodump.model.packed_bits import Unpacked
from protodump.model.tensor import Coding, Tensor, tensor_of
from protodump.model.used_bytes import UsedBytes
from protodump.readers import codings, decoding
from protodump.readers.pytorch import strides
from protodump.readers.pytorch.unpickling import LIST, STORED, Name, Record
from protodump.readers.sparse import densified
from protodump.sources.streams import Scratch

_STORAGES = {"Double": "float64", "Float": "float32", "Half": "float16", "BFloat16": "bfloat16", "Bool": "bool"}
_STORAGES |= {"Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8", "Untyped": "uint8"}
_STORAGES |= {"ComplexDouble": "complex128", "ComplexFloat": "complex64"}
_STORAGES |= {f"Q{each}": f"q{each.lower()}" for each in ("Int8", "UInt8", "Int32", "UInt4x2", "UInt2x4")}
_OTHER_WIDTHS = {"complex32": 4, "bits16": 2}  # of those that compare as bytes. The rest take one
_TWO_TO_A_BYTE = "float4_e2m1fn_x2"
_MOST_WRAPPINGS = 8


class Storage(NamedTuple):
    key: str
    dtype: str
    size: int  # in bytes
    start: int = 0  # the oldest files have views of storages


def width_of(dtype: str) -> int:
    return dtypes.facts(dtype).width or _OTHER_WIDTHS.get(dtype, 1)


def storage_of(record: Any) -> Storage:
    fields = record.arguments[0] if isinstance(record, Record) and record.maker == STORED else None
    match fields:
        case ("storage", Name(kind), str(key), _, int(count), *view) if count >= 0:
            short = kind.rpartition(".")[2].removesuffix("Storage")
            dtype = _STORAGES.get(short, kind)
            start = view[0][1] if view and type(view[0]) is tuple and len(view[0]) == 3 else 0
            return Storage(key, dtype, count * width_of(dtype), _size(start) * width_of(dtype))
    raise Malformed("a tensor of its pickle has no proper storage")


def is_storage(record: Record) -> bool:
    return record.maker == STORED and type(fields := record.arguments[0]) is tuple and fields[:1] == ("storage",)


def _size(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 1 << 63:
        raise Malformed("a tensor of its pickle has a size, stride or offset that is not a whole number of 0 or more")
    return value


def sizes_of(value: Any) -> tuple[int, ...]:
    if isinstance(value, Record) and value.maker == LIST:
        value = tuple(value.items)
    elif isinstance(value, Record):
        value = value.arguments[0] if value.arguments else None
    if type(value) is not tuple:
        raise Malformed("a tensor of its pickle has no proper shape")
    return tuple(map(_size, decoding.checked_shape(value, "of its pickle")))


def _short(value: Any) -> str:
    return value.text.rpartition(".")[2] if isinstance(value, Name) else ""


class TensorMaker:
    def __init__(
        self, storages: Mapping[str, Blob], is_big_endian: bool, budget: decoding.Budget, adds_up: bool
    ) -> None:
        """Without `adds_up`, sparse tensors are seen as in a snapshot of reading 2."""
        self._storages, self._is_big_endian, self._budget = storages, is_big_endian, budget
        self._scratch, self._unspent = Scratch(), {key: each.size for key, each in storages.items()}
        self._adds_up, self.has_sparse_tensors = adds_up, False
        self._declared: dict[str, int] = {}  # the size of each storage that a tensor uses
        self.hooks: list[Record] = []  # PyTorch saves none

    def used_bytes(self) -> list[UsedBytes]:
        """What a view leaves of its storage is no change. What the pickle never mentions is unused."""
        return [UsedBytes(blob, [(0, self._declared.get(key, 0))].copy) for key, blob in self._storages.items()]

    def made(self, record: Any, name: str, depth: int = 0) -> tuple[Tensor, list[Any]] | None:
        """None if it is no tensor. Otherwise it comes with the attributes that were set on it."""
        if not isinstance(record, Record) or depth > _MOST_WRAPPINGS:
            return None
        if is_storage(record):
            storage = storage_of(record)
            return self._view(name, record, 0, ((storage.size - storage.start) // width_of(storage.dtype),), (1,)), []
        match record.name.removeprefix("torch._utils.").removeprefix("torch._tensor."), record.arguments:
            case "_rebuild_tensor", (storage, offset, shape, steps):
                return self._view(name, storage, offset, shape, steps), []
            case "_rebuild_tensor_v2", (storage, offset, shape, steps, _, hooks, *flags):
                self._note_hooks(hooks)
                return _flagged(self._view(name, storage, offset, shape, steps), flags), []
            case "_rebuild_tensor_v3", (storage, offset, shape, steps, _, hooks, Name() as dtype, *flags):
                self._note_hooks(hooks)
                return _flagged(self._view(name, storage, offset, shape, steps, _short(dtype)), flags), []
            case "_rebuild_qtensor", (storage, offset, shape, steps, tuple(scheme), *_):
                return self._quantized(self._view(name, storage, offset, shape, steps), scheme, depth), []
            case "_rebuild_meta_tensor_no_storage", (Name() as dtype, shape, *_):
                return Tensor(name, _short(dtype), sizes_of(shape), None), []
            case "_rebuild_sparse_tensor", (Record(arguments=(str(layout),)), tuple(parts)):
                found = self._sparse(name, layout.removeprefix("torch."), parts, depth)
                return (found, []) if found else None
            case "_rebuild_parameter" | "_rebuild_parameter_with_state", (inner, is_trained, hooks, *state):
                self._note_hooks(hooks)
                if made := self.made(inner, name, depth + 1):
                    made[0].notes["requires_grad"] = is_trained is True
                return made and (made[0], made[1] + state)
            case "_rebuild_from_type_v2" | "_rebuild_from_type", (maker, kind, tuple(arguments), state):
                made = self.made(Record(maker, arguments), name, depth + 1)
                return made and (made[0], [*made[1], kind, state])
        return None

    def _note_hooks(self, hooks: Any) -> None:
        if isinstance(hooks, Record) and (hooks.entries or hooks.name not in ("dict", "collections.OrderedDict")):
            self.hooks.append(hooks)

    def _view(self, name: str, stored: Any, offset: Any, shape: Any, steps: Any, dtype: str = "") -> Tensor:
        storage, shape, steps = storage_of(stored), sizes_of(shape), sizes_of(steps)
        tensor = Tensor(name, dtype or storage.dtype, shape, None)
        blob, width = self._storages.get(storage.key), width_of(tensor.dtype)
        if blob is None or blob.size < storage.size:
            raise Malformed(f"the storage of {name!r} is missing, or shorter than its pickle says")
        self._declared[storage.key] = max(storage.size, self._declared.get(storage.key, 0))
        if tensor.dtype in ("quint4x2", "quint2x4"):
            tensor.data = blob
            return tensor
        axes, offset = list(zip(shape, steps, strict=False)), _size(offset) + storage.start // width
        if len(shape) != len(steps) or (tensor.count and (offset + strides.span_of(axes)) * width > blob.size):
            raise Malformed(f"by its shape and strides, {name!r} reaches past its storage")
        if tensor.count:
            self._declared[storage.key] = max(self._declared[storage.key], (offset + strides.span_of(axes)) * width)
        # Views repeat a storage for free.
        stored_part = min(tensor.count * width, self._unspent[storage.key])
        self._unspent[storage.key] -= stored_part
        self._budget.spend(tensor.count * width - stored_part, name)
        tensor.data = strides.viewed(blob, width, offset, axes, self._scratch)
        if self._is_big_endian:
            tensor.data = decoding.byte_swapped(tensor.data, width // (2 if "complex" in tensor.dtype else 1))
        if tensor.dtype == _TWO_TO_A_BYTE:
            tensor.dtype, tensor.shape = "float4_e2m1fn", (*shape[:-1], 2 * (shape[-1] if shape else 1))
            tensor.data = Unpacked(tensor.data, 4, tensor.count)
        return tensor

    def _numbers(self, value: Any, depth: int) -> list[float]:
        made = self.made(value, "", depth + 1)
        items = (made[0].count <= 1 << 24 and made[0].values()) if made else getattr(value, "items", [value])
        if not isinstance(items, list) or not all(type(each) in (int, float) and abs(each) < 1e300 for each in items):
            raise Malformed("a quantized tensor of its pickle has no proper scales")
        return items

    def _quantized(self, tensor: Tensor, scheme: tuple[Any, ...], depth: int) -> Tensor:
        fields: tuple[Any, ...] = (*scheme, None, None, None, None)
        _, scales, zeros, axis = fields[:4]
        scales, zeros = self._numbers(scales, depth), self._numbers(zeros, depth)
        is_inside = type(axis) is int and 0 <= axis < len(tensor.shape)
        if not len(scales) == len(zeros) == (tensor.shape[axis] if is_inside else 1):
            raise Malformed(f"{tensor.name!r} does not have one scale for each channel")
        run = math.prod(tensor.shape[axis + 1 :]) if is_inside else 1
        parameters = (MemoryBlob(struct.pack(f"<q{2 * len(scales)}d", run, *scales, *zeros)),)
        lists = (tensor_of("", "float64", (len(numbers),), numbers) for numbers in (scales, zeros))
        scale, zero = (codings.along(part, axis if is_inside else 0, len(tensor.shape)) for part in lists)
        tensor.coding = Coding(codings.scaled(tensor, scale, zero).decode, tensor.nominal_bytes, parameters)
        return tensor

    def _sparse(self, name: str, layout: str, parts: tuple[Any, ...], depth: int) -> Tensor | None:
        """Blocked and batched ones stay the tensors that they are stored as."""
        self.has_sparse_tensors = True
        count = {"sparse_coo": 2, "sparse_csr": 3, "sparse_csc": 3}.get(layout, 0)
        made = [each[0] for part in parts[:count] if (each := self.made(part, name, depth + 1))]
        if not 0 < len(made) == count < len(parts):
            return None
        *places, values = made
        # Each value of a hybrid one is a whole row, as in the gradient of an embedding.
        is_hybrid = layout == "sparse_coo" and len(values.shape) > 1 and self._adds_up
        if len(values.shape) != 1 and not is_hybrid:
            return None
        tensor = Tensor(name, values.dtype, sizes_of(parts[count]), None, sparse=True)
        if not all(each.dtype in ("int32", "int64") and each.is_numeric() for each in places) or (
            count == 3 and len(tensor.shape) != 2
        ):
            return None
        self._budget.spend(tensor.nominal_bytes, name)
        adds_up, scratch = self._adds_up, self._scratch
        tensor.data = Lazy(lambda: densified(values, _coordinates(layout, places), tensor.shape, scratch, adds_up))
        return tensor


def _coordinates(layout: str, places: list[Tensor]) -> Tensor:
    """A row for each value. Where the lists do not fit together, they are all kept in one, to compare as bytes."""
    import numpy as np

    from protodump.analysis.values.arrays import read_range

    lists = [read_range(each, 0, each.count).astype(np.int64) for each in places]
    found = np.concatenate([*lists, [-1]])
    if layout == "sparse_coo" and len(places[0].shape) == 2:
        found = lists[0].reshape(places[0].shape).T
    elif (
        len(lists) == 2
        and len(lists[0])
        and lists[0][0] == 0
        and lists[0][-1] == len(lists[1])
        and (lists[0][1:] >= lists[0][:-1]).all()
    ):
        pair = [np.repeat(np.arange(len(lists[0]) - 1), np.diff(lists[0])), lists[1]]
        found = np.stack(pair if layout == "sparse_csr" else pair[::-1], 1)
    return Tensor("", "int64", found.shape, MemoryBlob(found.astype("<i8").tobytes()))


def _flagged(tensor: Tensor, flags: list[Any]) -> Tensor:
    """A view may be conjugated or negated, without its storage being so."""
    entries = flags[0].entries if flags and isinstance(flags[0], Record) else []
    named = {key for key, is_set in entries if isinstance(key, str) and is_set is True}
    facts = dtypes.facts(tensor.dtype)
    if (
        named
        and tensor.data
        and (facts.kind == "complex" or facts.struct_code in ("e", "f", "d") or tensor.dtype == "bfloat16")
    ):
        tensor.data = decoding.Converted(tensor.data, (facts.width, facts.width), _sign_flipper(facts, named))
    elif named:
        tensor.remainder["flags"] = sorted(named)
    return tensor


def _sign_flipper(facts: dtypes.DType, named: set[str]) -> Callable[[bytes, int], bytes]:
    is_complex, is_negated = facts.kind == "complex", "neg" in named
    signs = []
    if is_complex and is_negated:
        signs.append(facts.width // 2 - 1)
    if is_negated != (is_complex and "conj" in named):
        signs.append(facts.width - 1)
    flipped = bytes(each ^ 0x80 for each in range(256))

    def convert(content: bytes, _: int) -> bytes:
        result = bytearray(content)
        for at in signs:
            result[at :: facts.width] = content[at :: facts.width].translate(flipped)
        return bytes(result)

    return convert
