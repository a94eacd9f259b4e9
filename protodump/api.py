"""The Python API. Each function takes a path, bytes, a protobuf message, a torch.jit.Graph or a loaded model."""

import html
import inspect
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from protodump.analysis.analysis import Analysis
from protodump.analysis.rules.findings import Finding
from protodump.base import limits
from protodump.base.errors import ProtodumpError
from protodump.base.json_text import portable
from protodump.base.saving import save
from protodump.base.spelling import suggestion
from protodump.batch.checking import check_all
from protodump.batch.comparing import of_folders
from protodump.batch.mistyped import refuse_mistyped
from protodump.compare import checking
from protodump.compare.changes.change import Change
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.diff import Diff as Compared
from protodump.compare.policy.file import Config
from protodump.compare.policy.options import parse_sizes
from protodump.compare.policy.rules import CHECK_OPTIONS, OPTIONS, Policy, Settings, idle_options, parse_settings
from protodump.model.graph import Model
from protodump.model.text import encode
from protodump.printers.info import info_data
from protodump.printers.styles import STYLES, DumpOptions, ModelStyle, dump_pieces
from protodump.readers import load as loading
from protodump.readers import registry
from protodump.readers.request import Choices
from protodump.readers.torch_graph.reader import is_torch_graph, read_torch_graph
from protodump.reports.entries import Entry, Report, ReportOptions, bare_entry
from protodump.reports.findings import finding_data
from protodump.reports.formats import in_format, written
from protodump.reports.json_report import json_data
from protodump.run.modules import module_side
from protodump.run.running import compare_and_run
from protodump.sources.source import Source
from protodump.sources.streams import from_bytes

__all__ = ["Diff", "Model", "ProtodumpError", "assert_same", "check", "diff", "dump", "info", "load", "view"]


class _Result:
    def __init__(self, report: Report) -> None:
        self._report = report
        self.verdict: str = report.verdict
        self.exit_code: int = report.verdict.exit_code
        self.findings: list[Finding] = [
            finding for each in report.entries for finding in (each.diff.findings if each.diff else each.findings)
        ]

    def _written(self, options: ReportOptions) -> str:
        return written(in_format(self._report, options))

    def to_dict(self, *, pairing: bool = False) -> dict[str, Any]:
        """The JSON report."""
        return json_data(in_format(self._report, ReportOptions("json", pairing=pairing)))

    def report(self, format: str = "text", *, full: bool = False, width: int = 120) -> str:
        """The report as text, json, markdown, junit, html or github."""
        return self._written(ReportOptions(format, width, full))

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<protodump result: {self._report.headline}>"

    def _repr_html_(self) -> str:
        """A notebook shows the text, and below it the page if one can be drawn."""
        text = f"<pre>{html.escape(self.report())}</pre>"
        try:
            return text + (_framed(self.report("html")) if any(each.diff for each in self._report.entries) else "")
        except ProtodumpError:
            return text


class Diff(_Result):
    """What `diff` found."""

    def __init__(self, found: Compared | Report) -> None:
        super().__init__(found if isinstance(found, Report) else Report([_kept(found)], ReportOptions()))
        self._found = found
        entries = self._report.entries
        self.changes: list[Change] = [change for each in entries if each.diff for change in each.diff.changes]
        self.not_compared: list[NotCompared] = [
            part for each in entries for part in (each.diff.not_compared if each.diff else each.not_compared)
        ]
        # Of two folders, by path.
        self.models: dict[str, Diff] = {}
        if isinstance(found, Report) and found.is_batch:
            self.models = {each.path: Diff(each.diff or Report([each], found.options)) for each in entries}

    def __repr__(self) -> str:
        return f"<protodump.Diff: {self.verdict}, {len(self.changes)} changes>"


def _kept(found: Compared) -> Entry:
    return replace(bare_entry(found), diff=found)


class _Page:
    def __init__(self, page: str) -> None:
        self._page = page

    def _repr_html_(self) -> str:
        return _framed(self._page)


def _framed(page: str) -> str:
    style = "width: 100%; height: 640px; border: 0"
    return f'<iframe title="protodump" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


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
    choices = Choices(format, tags, graph, None if params is None else _source(params), message_class)
    loaded = loading.load(source, choices)
    if loading.files_of(loaded):
        # This opens its side files now, so that those of a later export to the same path cannot pass for them.
        loaded.file_bytes()
    return loaded


def dump(model: Any, style: str = "cpp", *, full: bool = False) -> str:
    """The model as text, in the style cpp, torch, listing, pbtxt, json or raw."""
    chosen, options = STYLES[style], DumpOptions(full)
    if isinstance(chosen, ModelStyle):
        return "".join(dump_pieces(load(model), chosen, options))
    if isinstance(model, Model) and model.source is None:
        raise ProtodumpError(f"{model.label} was not read from protobuf, so it has no raw form")
    return "".join(chosen.pieces(model.source if isinstance(model, Model) else _source(model), options, []))


def _settings(function: str, options: dict[str, Any], known: Iterable[str]) -> Settings:
    if unknown := options.keys() - known:
        raise TypeError(
            f"{function}() got an unexpected keyword argument {min(unknown)!r}; {suggestion(min(unknown), known)}"
        )
    return parse_settings(options)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def diff(old: Any, new: Any, **options: Any) -> Diff:
    """Compare two models, or two folders of them. A side may also be a torch.nn.Module, with its samples as `inputs`.

    The keywords are the policy's options, as `protodump diff` has them; no file is read.
    """
    settings = _settings("diff", options, OPTIONS)
    old, new = (module_side(each) or each for each in (old, new))
    if any(isinstance(each, Model) and each.dialect.is_code for each in (old, new)):
        settings["run"] = True
    policy, sides = Policy(**settings), [_source(each) if _is_path(each) else each for each in (old, new)]
    if all(isinstance(side, Source) for side in sides):
        loading.introduce(*sides)
    are_folders = all(isinstance(each, Source) and each.blob is None for each in sides)
    keeping = ReportOptions("json", keeps_diff=True)
    if are_folders and (folders := of_folders([(each, Choices()) for each in sides], Config(flags=settings), keeping)):
        found = Diff(folders[0].run(folders[1]).report)
    else:
        before, after = (loading.load(each) if isinstance(each, Source) else load(each) for each in sides)
        found = Diff(compare_and_run(before, after, policy))
    refuse_mistyped(found._report, Config(flags=settings))
    runs = [each.diff.run for each in found._report.entries if each.diff and each.diff.run]
    for warning in [*idle_options(settings, policy.runs), *(warning for run in runs for warning in run.warnings)]:
        warnings.warn(warning, stacklevel=2)
    for warning in found._report.pattern_warnings:
        warnings.warn(warning, stacklevel=2)
    return found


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


def check(*models: Any, **options: Any) -> _Result:
    """Judge models, folders or revisions on their own. The keywords are the options of `protodump check`."""
    settings = _settings("check", options, (*CHECK_OPTIONS, "ignore_nodes", "ignore_tensors"))
    if not models:
        raise TypeError("check() needs at least one model")
    given = [loading.find_source_or_revision(os.fsdecode(each)) if _is_path(each) else load(each) for each in models]
    config = Config(flags=settings)
    report = check_all(given, Choices(), config).report(ReportOptions())
    refuse_mistyped(report, config)
    return _Result(report)


def info(model: Any, *, dims: Mapping[str, int] | None = None, full: bool = False) -> dict[str, Any]:
    """What `protodump info --json` prints."""
    side = Analysis(load(model))
    findings = checking.check(side, Policy(), limits.MAX_SCANNED_BYTES).findings
    data = info_data(side, dict(parse_sizes(dims or {}, "dims")), full)
    found: dict[str, Any] = portable(data | {"findings": [finding_data(each) for each in findings]})
    return found


def view(model: Any, path: str | os.PathLike[str] | None = None) -> _Page | None:
    """Draw the model as one offline HTML page; without a path, for a notebook. Needs the `html` extra."""
    from protodump.viewer.page import model_page

    loaded = load(model)
    if path is None:
        return _Page(model_page(loaded))
    save(os.fsdecode(path), [encode(model_page(loaded))], loading.files_of(loaded))
    return None
