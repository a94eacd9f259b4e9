"""Record a module's ops as a graph: each with its value, its module's path and its line of source."""

import contextlib
import inspect
import linecache
import os
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import IO, Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

# It has no other home.
from torch.utils._python_dispatch import TorchDispatchMode

from protodump.compare.changes.run_results import SourceLine
from protodump.compare.policy.file import relative_path
from protodump.model.graph import Attribute, AttributeKind, Node
from protodump.run.runtimes.pytorch_arguments import run_value, tensor_of
from protodump.run.values import RunValue

_TORCH, _HERE = (os.path.dirname(path) + os.sep for path in (torch.__file__, __file__))
# All that these give after their first result is kept for the backward pass.
_WITH_ONE_RESULT = ("norm", "attention", "dropout")


@dataclass
class _Storage:
    """The tensors that share one piece of memory."""

    names: dict[object, tuple[str, int]] = field(default_factory=dict)  # by their place in it, with when they were made
    last_write: tuple[str, int] = ("", -1)
    holds_weights: bool = False  # parameters, or what is worked out from them alone
    input: str = ""


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(
        self, module: Any, file: IO[bytes], fed: Mapping[str, RunValue], only: Container[object] | None = None
    ) -> None:
        """`only` has the turns of the nodes whose values are kept, if not all are."""
        super().__init__()
        self._file, self._fed, self._only = file, fed, only
        self._turns = Counter[tuple[str, str]]()
        self._paths = {id(each): path for path, each in module.named_modules()}
        self._open_modules: list[str] = []
        self._storages = {_address(each): _Storage(holds_weights=True) for each in _tensors_in([*module.parameters()])}
        self.nodes: list[Node] = []
        self.values: dict[str, RunValue] = {}
        self.views: set[str] = set()
        self.table_rows: dict[str, int] = {}  # by the input that indexes the table

    @contextlib.contextmanager
    def recording(self, inputs: Mapping[str, Any]) -> Iterator[None]:
        for name, tensor in inputs.items():
            self._storages[_address(tensor)] = _Storage({_place(tensor): (name, -1)}, input=name)
        # Hooks on all modules leave the user's own as they are.
        entering = register_module_forward_pre_hook(self._enter_module)
        leaving = register_module_forward_hook(self._leave_module, always_call=True)
        with entering, leaving, self:
            yield

    def _enter_module(self, module: Any, *_: object) -> None:
        if id(module) in self._paths:
            self._open_modules.append(self._paths[id(module)])

    def _leave_module(self, module: Any, *_: object) -> None:
        if id(module) in self._paths and self._open_modules:
            self._open_modules.pop()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        op, given = function.overloadpacket.__name__, [*args, *(kwargs or {}).values()]
        operands = list(_tensors_in(given))
        reads = list(dict.fromkeys(name for tensor in operands for name in self._names_of(tensor)))
        try:
            result = function(*args, **(kwargs or {}))
        except Exception:
            self._add_node(op, reads, given)
            raise
        results = list(_tensors_in([result]))[: 1 if any(word in op for word in _WITH_ONE_RESULT) else None]
        if operands and all(self._storage(tensor).holds_weights for tensor in operands):
            self._storages |= {_address(tensor): _Storage(holds_weights=True) for tensor in results}
        elif results:
            is_writing = op.endswith("_") or "out" in (kwargs or {})
            self._record(self._add_node(op, reads, given), operands, results, is_writing)
        if op == "embedding" and (indices := self._storage(args[1]).input):
            self.table_rows[indices] = min(len(args[0]), self.table_rows.get(indices, len(args[0])))
        return result

    def _add_node(self, op: str, reads: list[str], given: list[Any]) -> Node:
        number, word = len(self.nodes), op.rstrip("_")
        module = self._open_modules[-1] if self._open_modules else ""
        # Unlike its number, its turn stays the same if another module loops more often.
        self._turns[module, word] += 1
        turn = module, word, self._turns[module, word]
        notes = {"number": number, "module": module, "turn": turn, "source": _source()}
        arguments = Attribute("arguments", AttributeKind.DOUBLES, list(_numbers_in(given)))
        self.nodes.append(Node(f"{word}_{number}", word, reads, [], [arguments], notes=notes))
        return self.nodes[-1]

    def _record(self, node: Node, operands: list[Any], results: list[Any], is_writing: bool) -> None:
        shared = {_address(tensor) for tensor in operands}
        for port, tensor in enumerate(results):
            name, address = f"{node.name}:{port}", _address(tensor)
            node.outputs.append(name)
            is_view = address in shared and not is_writing
            if address not in shared:
                self._storages[address] = _Storage()
            storage = self._storages.setdefault(address, _Storage())
            storage.names[_place(tensor)] = name, len(self.nodes)
            if is_writing:
                storage.last_write = name, len(self.nodes)
            if is_view:
                self.views.add(name)
            if self._only is not None and node.notes["turn"] not in self._only:
                continue
            if is_view and len(node.inputs) == 1 and node.inputs[0] in self.values and _lie_alike(tensor, operands[0]):
                self.values[name] = replace(self.values[node.inputs[0]], shape=tuple(tensor.shape))
            elif "empty" not in node.op:
                self.values[name] = run_value(tensor, self._file)
            if name in self._fed and not is_view:
                tensor.copy_(tensor_of(self._fed[name].whole()).reshape(tensor.shape))

    def _storage(self, tensor: Any) -> _Storage:
        return self._storages.get(_address(tensor)) or _Storage()

    def _names_of(self, tensor: Any) -> list[str]:
        """The value that it was made as, and the one that was written into its memory since."""
        storage = self._storage(tensor)
        name, made = storage.names.get(_place(tensor), ("", -1))
        written, when = storage.last_write
        return [each for each in (name, written if when > made else "") if each]

    def name_of_result(self, tensor: Any) -> str:
        names = self._names_of(tensor)
        if len(names) == 1 and names[0] in self.values and self.values[names[0]].shape == tuple(tensor.shape):
            return names[0]
        node = self._add_node("alias", names, [])
        node.outputs.append(f"{node.name}:0")
        self.values[node.outputs[0]] = run_value(tensor, self._file)
        self.views.add(node.outputs[0])
        return node.outputs[0]


def _tensors_in(values: Any) -> Iterator[Any]:
    """Those that lie plainly in memory."""
    for value in values:
        if isinstance(value, list | tuple):
            yield from _tensors_in(value)
        elif isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested:
            yield value


def _numbers_in(values: Any) -> Iterator[float]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _numbers_in(value)
        elif type(value) in (int, float):
            yield float(value)


def _address(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _place(tensor: Any) -> object:
    return tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), tensor.dtype


def _lie_alike(view: Any, base: Any) -> bool:
    is_whole = view.numel() == base.numel() and view.dtype == base.dtype and not view.is_complex()
    return bool(is_whole and view.is_contiguous() and base.is_contiguous())


def _source() -> SourceLine | None:
    """The innermost line outside PyTorch or, in a module made only of PyTorch's layers, the line of that layer."""
    frame, layer = inspect.currentframe(), None
    while frame and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    while frame and frame.f_code.co_filename.startswith(_TORCH):
        if layer is None and frame.f_code.co_name == "forward":
            layer = frame
        frame = frame.f_back
    chosen = layer if frame is None or frame.f_code.co_filename.startswith(_HERE) else frame
    if chosen is None:
        return None
    path, line = chosen.f_code.co_filename, chosen.f_lineno
    return SourceLine(_shown_path(path, os.getcwd()), line, linecache.getline(path, line, chosen.f_globals).strip())


@cache
def _shown_path(path: str, folder: str) -> str:
    """From its package on, if it is installed, and else from the working folder, if it lies in that."""
    _, is_installed, inside = path.rpartition(f"site-packages{os.sep}")
    if is_installed:
        return inside
    return relative_path(path, folder) if path.startswith(folder + os.sep) else path
