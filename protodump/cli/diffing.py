"""`protodump diff` and `protodump git diff`."""

import os
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Context, Option

from protodump.base.errors import ProtodumpError
from protodump.cli import options as shared
from protodump.cli import terminal
from protodump.cli.options import Color, Colour, Full, Message, Open, Output, Schema

if TYPE_CHECKING:
    from protodump.config import Config
    from protodump.folders import Batch, Job, Tree
    from protodump.model.graph import Model
    from protodump.readers.sources import Source
    from protodump.reports.entries import Entry

T = TypeVar("T")


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    junit = "junit"
    html = "html"
    github = "github"


def _policy(flag: str, metavar: str | None, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel="Policy")


def _per_side(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{text} Give it twice for OLD, then NEW.", rich_help_panel="Reading")


_CATEGORIES = "interface, structure, attribute, shape, weights, version, other, name, metadata"
ReportFormat = Annotated[Format, Option("--format", help="The kind of report.")]
Pairs = Annotated[bool, Option("--pairing", help="Add the node pairing to the JSON.")]
FailOn = Annotated[
    list[str] | None, _policy("--fail-on", "LIST", f"What fails: {_CATEGORIES}; or breaking, all, none.")
]
Ignore = Annotated[list[str] | None, _policy("--ignore", "LIST", "Categories to leave out of the report and the work.")]
Atol = Annotated[float | None, _policy("--atol", "X", "How far a weight may move.")]
Rtol = Annotated[float | None, _policy("--rtol", "X", "How far a weight may move, relative to its old value.")]
IgnoreNode = Annotated[list[str] | None, _policy("--ignore-node", "PATTERN", "Ignore nodes by name.")]
IgnoreTensor = Annotated[list[str] | None, _policy("--ignore-tensor", "PATTERN", "Ignore tensors by name.")]
IgnoreAttribute = Annotated[
    list[str] | None, _policy("--ignore-attribute", "PATTERN", "Ignore attributes, as NAME or OP.NAME.")
]
ConfigFile = Annotated[str | None, _policy("--config", "FILE", "The policy file, in place of the nearest one.")]
NoConfig = Annotated[bool, _policy("--no-config", None, "Read no policy file.")]
SideFormat = Annotated[list[str] | None, _per_side("--as", "FORMAT", "The format, if detection is wrong.")]
SideTags = Annotated[list[str] | None, _per_side("--tags", "LIST", "Which meta graph of a SavedModel.")]
SideGraph = Annotated[list[int] | None, _per_side("--graph", "N", "Which graph of an event file; 1 is the oldest.")]
SideParams = Annotated[list[str] | None, _per_side("--params", "FILE", "A SMAUG params file.")]


class _Run:
    """What the two commands share, from their parsed options."""

    def __init__(self, given: dict[str, Any]) -> None:
        from protodump.reports.entries import PAGE_WIDTH, ReportOptions

        self._output, self._open = given["output"], given["open_it"]
        self.format = "html" if self._open and given["format_name"] == "text" else str(given["format_name"])
        to_terminal = self._output in (None, "-") and terminal.is_terminal()
        colour = self.format == "text" and terminal.wants_colour(given["color"], to_terminal)
        width = terminal.width() if self.format == "text" else PAGE_WIDTH
        self.options: ReportOptions = ReportOptions(self.format, width, given["full"], colour, given["pairing"])
        self.config = _config(given)

    def compare(self, old: "Model", new: "Model", paths: list[str], inputs: list[str]) -> int:
        from protodump.compare.run import compare
        from protodump.readers.load import files_of
        from protodump.reports.entries import entry_of

        diff = compare(old, new, self.config.policy(*paths))
        inputs = [self.config.path, *inputs, *files_of(old), *files_of(new)]
        if self.format != "html":
            return self._finish([entry_of(diff, self.options)], inputs, several=False)
        from protodump.viewer.page import diff_page

        shared.deliver_page(diff_page(diff), self._output, inputs, self._open)
        terminal.warn(diff.warnings)
        return diff.exit_code

    def compare_many(self, batch: "Batch", jobs: "list[Job]") -> int:
        from protodump.readers.load import load

        entries = batch.run(jobs)
        if self.format != "html":
            inputs = [
                os.path.join(tree.root, path)
                for tree in (batch.old, batch.new)
                for path in (*batch.side_files, *(e.path for e in entries))
            ]
            return self._finish(entries, [self.config.path, *inputs], several=True)
        if not entries:
            from protodump.viewer.page import empty_page

            shared.deliver_page(empty_page(), self._output, [self.config.path], self._open)
            return 0
        drawn = [job for job in jobs for each in entries if each.status == "compared" and each.path == job.new]
        if len(drawn) != 1 or len(entries) != 1:
            raise ProtodumpError(f"a page draws one changed model, and there are {len(entries)} here; name one")
        old, new = (
            load(tree.source(path or ""), batch.choices)
            for tree, path in zip((batch.old, batch.new), drawn[0], strict=True)
        )
        return self.compare(old, new, [os.path.join(batch.new.root, entries[0].path)], [])

    def _finish(self, entries: "list[Entry]", inputs: list[str], several: bool) -> int:
        from protodump.compare.result import EXIT_CODES
        from protodump.reports.entries import overall_verdict
        from protodump.reports.formats import report

        shared.deliver([report(entries, self.options, several)], self._output, inputs, self.format == "text")
        if self.format == "github" and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
            from protodump.reports.markdown import markdown_report

            with open(summary, "a", encoding="utf-8") as file:
                file.write(markdown_report(entries, several))
        terminal.warn(warning for entry in entries for warning in entry.warnings)
        # Exit 2 always has its reason on standard error, unless the reader has just seen it in the report.
        if self.format != "text" or self._output or not terminal.is_terminal():
            for problem in [problem for entry in entries for problem in entry.problems][:5]:
                terminal.complain(problem)
        return EXIT_CODES[overall_verdict(entries)]


def _config(given: dict[str, Any]) -> "Config":
    from protodump.compare.policy import parse_fail_on, parse_ignore, parse_tolerance
    from protodump.config import Config, find_config

    config = Config() if given["no_config"] else find_config(given["config"])
    config.flags = {
        key: parse(given[key]) for key, parse in (("fail_on", parse_fail_on), ("ignore", parse_ignore)) if given[key]
    }
    config.flags |= {key: parse_tolerance(given[key], key) for key in ("atol", "rtol") if given[key] is not None}
    config.flags |= {
        f"{key}s": tuple(given[key]) for key in ("ignore_node", "ignore_tensor", "ignore_attribute") if given[key]
    }
    return config


def _for_side(values: list[T] | None, side: int, flag: str) -> T | None:
    if values and len(values) > 2:
        raise ProtodumpError(f"{flag} is given {len(values)} times; give it once for both sides, or once for each")
    return values[min(side, len(values) - 1)] if values else None


def _tree(source: "Source") -> "Tree":
    from protodump.folders import DiskTree
    from protodump.readers.sources import DiskFolder

    if isinstance(source.folder, DiskFolder):
        return DiskTree(source.folder.path)
    from protodump.git.revisions import GitFolder, Subtree

    assert isinstance(source.folder, GitFolder)
    return Subtree(source.folder)


def diff(
    context: Context,
    old: Annotated[str, Argument(metavar="OLD", help="A file, a folder, REV:path, or -.", show_default=False)],
    new: Annotated[str, Argument(metavar="NEW", help="The same, for the newer side.", show_default=False)],
    format_name: ReportFormat = Format.text,
    output: Output = None,
    full: Full = False,
    pairing: Pairs = False,
    open_it: Open = False,
    color: Color = Colour.auto,
    fail_on: FailOn = None,
    ignore: Ignore = None,
    atol: Atol = None,
    rtol: Rtol = None,
    ignore_node: IgnoreNode = None,
    ignore_tensor: IgnoreTensor = None,
    ignore_attribute: IgnoreAttribute = None,
    config: ConfigFile = None,
    no_config: NoConfig = False,
    as_format: SideFormat = None,
    tags: SideTags = None,
    graph: SideGraph = None,
    params: SideParams = None,
    schema: Schema = None,
    message: Message = None,
) -> int:
    """Say what changed between two models, or two folders of them.

    Exits with 0 if nothing fails, 1 if something does, and 2 if something could not be read.
    """
    from dataclasses import replace

    from protodump.locate import locate
    from protodump.readers.load import load

    if old == new == "-":
        raise ProtodumpError("only one side can be standard input; name a file for the other")
    run, sources = _Run(context.params), (locate(old), locate(new))
    common = shared.choices_of(schema=schema, message=message)
    choices = [
        replace(
            common,
            format=_for_side(as_format, side, "--as"),
            tags=_for_side(tags, side, "--tags"),
            graph=_for_side(graph, side, "--graph"),
            params=locate(name) if (name := _for_side(params, side, "--params")) else None,
        )
        for side in (0, 1)
    ]
    if all(source.blob is None for source in sources):
        from protodump.folders import Batch, folder_jobs, is_one_model

        trees = _tree(sources[0]), _tree(sources[1])
        if not all(map(is_one_model, trees)):
            return run.compare_many(Batch(*trees, run.config, choices[0], run.options), folder_jobs(*trees))
    models = [load(source, each) for source, each in zip(sources, choices, strict=True)]
    return run.compare(models[0], models[1], [sources[1].path], [*(schema or ()), *(params or ())])


def git_diff(
    context: Context,
    words: Annotated[
        list[str] | None,
        Argument(metavar="[REV [REV]] [-- PATH...]", help="As git diff takes them; A...B too.", show_default=False),
    ] = None,
    staged: Annotated[bool, Option("--staged", "--cached", help="Compare the index with HEAD, or with REV.")] = False,
    format_name: ReportFormat = Format.text,
    output: Output = None,
    full: Full = False,
    pairing: Pairs = False,
    open_it: Open = False,
    color: Color = Colour.auto,
    fail_on: FailOn = None,
    ignore: Ignore = None,
    atol: Atol = None,
    rtol: Rtol = None,
    ignore_node: IgnoreNode = None,
    ignore_tensor: IgnoreTensor = None,
    ignore_attribute: IgnoreAttribute = None,
    config: ConfigFile = None,
    no_config: NoConfig = False,
    tags: shared.Tags = None,
    graph: shared.GraphNumber = None,
) -> int:
    """Compare the models that changed between revisions, side files and LFS included."""
    from protodump.folders import Batch
    from protodump.git import changed

    run = _Run(context.params)
    revisions, paths = changed.split_arguments(list(words or ()))
    span = changed.span_of(revisions, staged)
    batch = Batch(span.old, span.new, run.config, shared.choices_of(tags=tags, graph=graph), run.options)
    warnings: list[str] = []
    code = run.compare_many(batch, changed.changed_jobs(span, [*paths, *context.obj], warnings))
    terminal.warn(warnings)
    return code
