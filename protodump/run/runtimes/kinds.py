"""Which runtime runs which model. This is light, and a runtime is imported only when it is needed."""

from collections.abc import Callable
from typing import NamedTuple

from protodump.base import extras
from protodump.base.errors import ProtodumpError
from protodump.base.extras import Extra
from protodump.model.graph import Model

_HERE = "protodump.run.runtimes"


class RuntimeKind(NamedTuple):
    what: str  # it runs
    takes: Callable[[Model], bool]
    extra: Extra
    runtime: str  # the `module:class`, if it takes tensors
    loader: str = ""  # the `module:function` that imports its library in the process for native runtimes
    for_text: str = "protodump.run.language.decoders:Decoder"  # the `module:class` that feeds it text


def _is_transformers_folder(model: Model) -> bool:
    has_weights = model.format in ("safetensors", "pytorch")
    return has_weights and model.files is not None and "model_type" in model.config


KINDS = (
    RuntimeKind(
        "ONNX models",
        lambda model: model.format == "onnx" and model.graph is not None,
        extras.RUN,
        f"{_HERE}.onnx:OnnxRuntime",
        f"{_HERE}.onnx_session:load",
    ),
    RuntimeKind(
        "TFLite models",
        lambda model: model.format == "tflite",
        extras.TFLITE,
        f"{_HERE}.tflite:TfliteRuntime",
        f"{_HERE}.tflite_session:load",
    ),
    RuntimeKind(
        "GGUF files",
        lambda model: model.format == "gguf",
        extras.LLAMA,
        "",
        f"{_HERE}.gguf_session:load",
        f"{_HERE}.gguf:GgufRuntime",
    ),
    RuntimeKind("PyTorch modules", lambda model: model.dialect.is_code, extras.TORCH, f"{_HERE}.pytorch:TorchRuntime"),
    RuntimeKind(
        "transformers folders",
        _is_transformers_folder,
        extras.TRANSFORMERS,
        f"{_HERE}.transformers:TransformersRuntime",
    ),
)


def kind_of(model: Model) -> RuntimeKind:
    if model.snapshot_of:
        raise ProtodumpError(f"{model.label} is a snapshot, which has no weights to run; give the model itself")
    for kind in KINDS:
        if kind.takes(model):
            if not kind.extra.is_installed:
                raise ProtodumpError(f"running {model.label} {kind.extra.advice}")
            return kind
    *others, last = (kind.what for kind in KINDS)
    raise ProtodumpError(
        f"{model.label} cannot be run: its format is {model.format}, and only {', '.join(others)} and {last} can be;"
        " leave out --run, or add --ignore outputs"
    )
