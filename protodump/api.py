"""The Python API. Each function takes a path, bytes, a protobuf message, a torch.jit.Graph or a loaded model."""

import inspect
import os
import warnings
from typing import Any

from protodump.base.errors import ProtodumpError
from protodump.base.saving import save
from protodump.base.spelling import suggestion
from protodump.compare import result
from protodump.compare.changes import Change, NotCompared
from protodump.compare.policy.rules import OPTIONS, Policy, idle_options, parse_settings
from protodump.model.graph import Model
from protodump.model.text import encode
from protodump.printers.styles import STYLES, DumpOptions, ModelStyle, dump_pieces
from protodump.readers import load as loading
from protodump.readers import registry
from protodump.readers.request import Choices
from protodump.readers.torch_graph.reader import is_torch_graph, read_torch_graph
from protodump.reports.entries import Report, ReportOptions
from protodump.reports.formats import entry_of, written
from protodump.reports.json_report import report_data
from protodump.run.run import compare_and_run
from protodump.sources.source import Source
from protodump.sources.streams import from_bytes

__all__ = ["Diff", "Model", "ProtodumpError", "assert_same", "diff", "dump", "load", "view"]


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
        """The report as text, json, markdown, junit, html or github."""
        options = ReportOptions(format, width, full)
        return written(Report([entry_of(self._found, options)], options))

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return repr(self._found)


def _source(given: Any) -> Source:
    if isinstance(given, str | os.PathLike):
        return loading.find_source(os.fsdecode(given))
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
        format = registry.format_of_message(model.DESCRIPTOR.full_name)
        message_class = None if format else type(model)
    return loading.load(
        source, Choices(format, tags, graph, None if params is None else _source(params), message_class)
    )


def dump(model: Any, style: str = "cpp", *, full: bool = False) -> str:
    """The model as text, in the style cpp, torch, listing, pbtxt, json or raw."""
    chosen, options = STYLES[style], DumpOptions(full)
    if isinstance(chosen, ModelStyle):
        return "".join(dump_pieces(load(model), chosen, options))
    if isinstance(model, Model) and model.source is None:
        raise ProtodumpError(f"{model.label} was not read from protobuf, so it has no raw form")
    return "".join(chosen.pieces(model.source if isinstance(model, Model) else _source(model), options, []))


def diff(old: Any, new: Any, **options: Any) -> Diff:
    """Compare two models. The keywords are the policy's options, as `protodump diff` has them; no file is read."""
    if unknown := options.keys() - OPTIONS.keys():
        raise TypeError(
            f"diff() got an unexpected keyword argument {min(unknown)!r}; {suggestion(min(unknown), OPTIONS)}"
        )
    settings = parse_settings(options)
    found = compare_and_run(load(old), load(new), policy := Policy(**settings))
    for warning in [*idle_options(settings, policy.runs), *(found.run.warnings if found.run else ())]:
        warnings.warn(warning, stacklevel=2)
    for pattern in (pattern for pattern, is_hit in found.pattern_hits.items() if not is_hit):
        warnings.warn(f"{pattern} matches nothing in either model", stacklevel=2)
    return Diff(found)


# So that help() and editors list the options by name.
diff.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        *(inspect.Parameter(side, inspect.Parameter.POSITIONAL_OR_KEYWORD) for side in ("old", "new")),
        *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in OPTIONS),
    ],
    return_annotation=Diff,
)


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
