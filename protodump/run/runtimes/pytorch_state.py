"""Borrow a user's module for one run, and give it back as it was."""

import contextlib
import copy
import itertools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch


class ModuleState:
    def __init__(self, module: Any, saves_parameters: bool) -> None:
        """A forward pass may write into its buffers and parameters, or put others in their place."""
        self._module = module
        tensors = itertools.chain(module.buffers(), module.parameters() if saves_parameters else ())
        self._tensors = [(tensor, tensor.detach().clone()) for tensor in tensors if _is_plain(tensor)]

    @contextlib.contextmanager
    def borrowed(self, seed: int) -> Iterator[None]:
        with _own_random_numbers(seed), _as_exported(), torch.no_grad(), contextlib.ExitStack() as stack:
            stack.callback(self._restore_tensors)
            for module in self._module.modules():
                stack.enter_context(_attributes_kept(module))
                # Not by `eval()`, which a module may override to merge its weights.
                module.training = False
            yield

    def _restore_tensors(self) -> None:
        # Writing into one that is unchanged would spoil a backward pass that is still to come.
        for tensor, saved in self._tensors:
            if tensor.shape != saved.shape:
                tensor.data = saved.clone()
            elif not torch.equal(tensor, saved) and not torch.equal(tensor.nan_to_num(), saved.nan_to_num()):
                tensor.copy_(saved)


def _is_plain(tensor: Any) -> bool:
    return bool(tensor.layout == torch.strided and not tensor.is_meta and not torch.nn.parameter.is_lazy(tensor))


@contextlib.contextmanager
def _attributes_kept(module: Any) -> Iterator[None]:
    """Its mode, its caches, and the dicts in which it keeps its buffers, parameters and hooks."""
    attributes = dict(vars(module))
    containers = [(each, copy.copy(each)) for each in attributes.values() if isinstance(each, dict | list | set)]
    try:
        yield
    finally:
        vars(module).clear()
        vars(module).update(attributes)
        for container, saved in containers:
            if isinstance(container, list):
                container[:] = saved
            elif len(container) != len(saved) or _has_other_items(container, saved):
                container.clear()
                container.update(saved)


def _has_other_items(container: Any, saved: Any) -> bool:
    if isinstance(container, set):
        return bool(container != saved)
    return any(key not in container or container[key] is not value for key, value in saved.items())


@contextlib.contextmanager
def _own_random_numbers(seed: int) -> Iterator[None]:
    states = random.getstate(), np.random.get_state()
    in_use = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices=in_use):
            torch.default_generator.manual_seed(seed)
            random.seed(seed)
            np.random.seed(seed)
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


@contextlib.contextmanager
def _as_exported() -> Iterator[None]:
    """The fast path of transformer layers is one op, and zeroes padded positions, which no export does."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)
