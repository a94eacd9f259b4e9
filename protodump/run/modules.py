"""A PyTorch module as a side: from Python, or as `model.py:factory`. Nothing here imports PyTorch.

Only the command line and the Python API call this, so no policy file, hook, revision or folder can name code to run.
"""

import contextlib
import os
import re
import sys
from typing import Any, NamedTuple

from protodump.base import extras
from protodump.base.errors import ProtodumpError
from protodump.base.spelling import suggestion
from protodump.compare.policy.options import GivenSample, parse_samples
from protodump.model.dialect import Dialect
from protodump.model.graph import Model
from protodump.model.tensor import Tensor

MODULE_DIALECT = Dialect("a PyTorch module", is_code=True)
_FACTORY = re.compile(r"(?P<path>.+\.py):(?P<function>\w+)\Z", re.IGNORECASE | re.DOTALL)


class GivenModule(NamedTuple):
    module: Any
    samples: tuple[GivenSample, ...] = ()


def module_side(given: Any) -> Model | None:
    """None unless it is a module, or the name of a function that makes one."""
    if _is_module(given):
        return _model(GivenModule(given), f"<{type(given).__name__}>")
    named = _FACTORY.match(given) if isinstance(given, str) else None
    if named is None or os.path.lexists(given) or "://" in given:
        return None
    if not os.path.isfile(named["path"]):
        raise ProtodumpError(f"{named['path']} does not exist; code is taken only from a file on disk")
    if not extras.TORCH.is_installed:
        raise ProtodumpError(f"running {given} {extras.TORCH.advice}")
    return _model(_made_by(named["path"], named["function"]), given)


def _is_module(given: Any) -> bool:
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].nn.Module)


def _model(given: GivenModule, label: str) -> Model:
    """Its weights are only counted."""
    weights = dict(given.module.named_parameters())
    size = sum(weight.numel() * weight.element_size() for weight in weights.values())
    variables = [Tensor(name, dtype_of(weight), tuple(weight.shape), None) for name, weight in weights.items()]
    return Model("module", MODULE_DIALECT, variables=variables, label=label, document=given, file_bytes=lambda: size)


def dtype_of(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _made_by(path: str, function: str) -> GivenModule:
    # What the code prints must not end up in a report.
    with contextlib.redirect_stdout(sys.stderr):
        folder = os.path.dirname(os.path.abspath(path))
        sys.path.insert(0, folder)
        try:
            names = _names_in(path)
            made = names[function]() if callable(names.get(function)) else None
        except (Exception, SystemExit) as error:
            raise ProtodumpError(f"{path}:{function} failed{_place_of(error, path)}: {error_text(error)}") from None
        finally:
            sys.path.remove(folder)
    if not callable(names.get(function)):
        own = [name for name, value in names.items() if getattr(value, "__module__", None) == names["__name__"]]
        raise ProtodumpError(f"{path} has no function {function!r}; {suggestion(function, own) if own else 'add one'}")
    if _is_module(made):
        return GivenModule(made)
    if isinstance(made, tuple) and len(made) == 2 and _is_module(made[0]):
        return GivenModule(made[0], parse_samples(made[1], "samples"))
    wanted = "it must return a torch.nn.Module, or a module and a list of samples"
    raise ProtodumpError(f"{path}:{function} returned {type(made).__name__}; {wanted}")


def _names_in(path: str) -> dict[str, Any]:
    from importlib.machinery import SourceFileLoader
    from importlib.util import module_from_spec, spec_from_loader

    # Under its own name, as its neighbours and its pickles know it, unless that is taken.
    name = os.path.splitext(os.path.basename(path))[0]
    while name in sys.modules:
        name += "_"
    loader = SourceFileLoader(name, os.path.abspath(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    sys.modules[name] = module_from_spec(spec)
    loader.exec_module(sys.modules[name])
    return vars(sys.modules[name])


def _place_of(error: BaseException, path: str) -> str:
    import traceback

    lines = [
        each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == os.path.abspath(path)
    ]
    return f" at line {lines[-1]}" if lines else ""


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}".rstrip(":. ")
