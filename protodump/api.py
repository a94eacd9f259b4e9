"""The Python API. Each function takes a path, bytes, a protobuf message, a torch.jit.Graph or a loaded model."""

import os
from collections.abc import Iterable
from typing import Any

from protodump.base.errors import ProtodumpError
from protodump.base.saving import save
from protodump.base.spelling import suggestion
from protodump.compare import policy as policies
from protodump.compare import result
from protodump.compare.changes import Change, NotCompared
from protodump.compare.run import compare
from protodump.locate import locate
from protodump.model.graph import Model
from protodump.model.text import encode
from protodump.printers import STYLES
from protodump.printers.styles import dump_pieces
from protodump.readers import load as loading
from protodump.readers.request import Choices
from protodump.readers.sources import Source, from_bytes
from protodump.readers.torch_graph import is_torch_graph, read_torch_graph
from protodump.reports import formats
from protodump.reports.entries import ReportOptions, entry_of
from protodump.reports.json_report import report_data

__all__ = ["Diff", "Model", "ProtodumpError", "assert_same", "diff", "dump", "load", "view"]

_MESSAGE_FORMATS = {
    "onnx.ModelProto": "onnx",
    "onnx.GraphProto": "onnx-graph",
    "onnx.TensorProto": "onnx-tensor",
    "onnx.SequenceProto": "onnx-sequence",
    "onnx.OptionalProto": "onnx-optional",
    "tensorflow.GraphDef": "tf-graph",
    "tensorflow.MetaGraphDef": "tf-meta-graph",
    "tensorflow.SavedModel": "tf-saved-model",
    "tensorflow.TensorProto": "tf-tensor",
    "smaug.GraphProto": "smaug",
    "smaug.TensorDataArray": "smaug-params",
}
_REPORTS = ("text", "json", "markdown", "junit", "html")


class Diff:
    """What `diff` found."""

    def __init__(self, found: result.Diff) -> None:
        self._found = found
        self.verdict: str = found.verdict
        self.exit_code: int = found.exit_code
        self.changes: list[Change] = found.changes
        self.not_compared: list[NotCompared] = found.not_compared

    def to_dict(self, *, pairing: bool = False) -> dict[str, Any]:
        """The JSON report."""
        return report_data(self._found, pairing)

    def report(self, format: str = "text", *, full: bool = False, width: int = 120) -> str:
        """The report as text, json, markdown, junit or html."""
        if format not in _REPORTS:
            raise ProtodumpError(f"{format!r} is not a format; {suggestion(format, _REPORTS)}")
        if format == "html":
            from protodump.viewer.page import diff_page

            return diff_page(self._found)
        options = ReportOptions(format, width, full)
        return formats.report([entry_of(self._found, options)], options, several=False)

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return repr(self._found)


def _source(given: Any) -> Source:
    if isinstance(given, str | os.PathLike):
        return locate(os.fsdecode(given))
    if isinstance(given, bytes | bytearray | memoryview):
        return from_bytes(bytes(given))
    if hasattr(given, "SerializeToString") and not isinstance(given, type):
        return from_bytes(given.SerializeToString(), f"<{given.DESCRIPTOR.name}>")
    raise TypeError(
        f"expected a path, bytes, a protobuf message, a torch.jit.Graph or a Model, not {type(given).__name__}"
    )


def load(
    model: Any, *, format: str | None = None, tags: str | None = None, graph: int | None = None, params: Any = None
) -> Model:
    """Read a model, leaving its weights where they are. The keywords are --as, --tags, --graph and --params."""
    if isinstance(model, Model):
        return model
    if is_torch_graph(model):
        return read_torch_graph(model)
    source, message_class = _source(model), None
    if format is None and hasattr(model, "DESCRIPTOR"):
        format = _MESSAGE_FORMATS.get(model.DESCRIPTOR.full_name.replace("tensorboard.", "tensorflow.", 1))
        message_class = None if format else type(model)
    return loading.load(
        source, Choices(format, tags, graph, None if params is None else _source(params), message_class)
    )


def dump(model: Any, style: str = "cpp", *, full: bool = False) -> str:
    """The model as text, in the style cpp, torch, listing, pbtxt, json or raw."""
    if style not in STYLES:
        raise ProtodumpError(f"{style!r} is not a style; {suggestion(style, STYLES)}")
    if style != "raw":
        return "".join(dump_pieces(load(model), style, full))
    from protodump.printers.raw import raw_lines

    if isinstance(model, Model) and model.source is None:
        raise ProtodumpError(f"{model.label} was not read from protobuf, so it has no raw form")
    return "".join(raw_lines(model.source if isinstance(model, Model) else _source(model), full, []))


def diff(
    old: Any,
    new: Any,
    *,
    fail_on: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    atol: float | None = None,
    rtol: float | None = None,
    ignore_nodes: Iterable[str] = (),
    ignore_tensors: Iterable[str] = (),
    ignore_attributes: Iterable[str] = (),
) -> Diff:
    """Compare two models. The keywords are those of `protodump diff`; no policy file is read."""
    patterns = [
        (each,) if isinstance(each, str) else tuple(each) for each in (ignore_nodes, ignore_tensors, ignore_attributes)
    ]
    policy = policies.Policy(
        policies.DEFAULT_FAIL_ON if fail_on is None else policies.parse_fail_on(fail_on),
        policies.parse_ignore(ignore),
        None if atol is None else policies.parse_tolerance(atol, "atol"),
        None if rtol is None else policies.parse_tolerance(rtol, "rtol"),
        *patterns,
    )
    return Diff(compare(load(old), load(new), policy))


def assert_same(old: Any, new: Any, **options: Any) -> None:
    """Raise AssertionError, with the report, where `protodump diff` would not exit with 0."""
    __tracebackhide__ = True
    found = diff(old, new, **options)
    if found.exit_code:
        raise AssertionError(found.report())


def view(model: Any, path: str | os.PathLike[str]) -> None:
    """Draw the model as one offline HTML page. Needs the `html` extra."""
    from protodump.viewer.page import model_page

    loaded = load(model)
    save(os.fsdecode(path), [encode(model_page(loaded))], loading.files_of(loaded))
