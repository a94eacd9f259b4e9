"""The external diff driver and the difftool. See hooks.py for the rules that they keep to."""

import difflib
import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace

from protodump.base.errors import NotAModel, NotLent, ProtodumpError
from protodump.batch.comparing import Batch
from protodump.batch.discovery import folder_jobs
from protodump.batch.models import Models
from protodump.compare.policy.file import Config
from protodump.compare.policy.file_lookup import find_config
from protodump.git import hooks
from protodump.git.side_file_owners import may_be_side_file
from protodump.model.blob import Blob
from protodump.model.graph import Model
from protodump.model.text import summary_of
from protodump.reports.entries import Report, ReportOptions
from protodump.reports.formats import entry_of
from protodump.reports.lines import Span, render
from protodump.reports.text import text_report
from protodump.run.running import compare_without_running
from protodump.sources import conflicts
from protodump.sources.disk import DiskFolder, DiskTree, from_path
from protodump.sources.files import FileBlob
from protodump.sources.source import Source

_ABSENT = ("/dev/null", "nul", os.devnull)
_LINK_MODE = "120000"


def _line(text: str, options: ReportOptions, style: str = "") -> str:
    return render([[Span(text, style)]], options.colour)


def driver(arguments: list[str], options: ReportOptions) -> Iterator[str]:
    """Git passes 1 argument for an unmerged path, 7 for a change, and 8 or 9 when there are two names."""
    if len(arguments) == 1:
        yield _line(f"{arguments[0]}: unmerged; it {conflicts.advice(arguments[0])}", options, "bold")
        return
    if len(arguments) not in (7, 8, 9):
        yield _line(f"protodump: git passed {len(arguments)} arguments, where 1, 7, 8 or 9 were expected", options)
        return
    path, old_file, old_id, old_mode, new_file, new_id, new_mode = arguments[:7]
    new_path = arguments[7] if len(arguments) > 7 else path
    title = path if new_path == path else f"{path} → {new_path}"
    if old_mode != new_mode and "." not in (old_mode, new_mode):
        title += f" (mode {old_mode} → {new_mode})"
    old, new = _side(old_file, old_id, f"old {path}"), _side(new_file, new_id, f"new {new_path}")
    if _LINK_MODE in (old_mode, new_mode):
        yield _line(title, options, "bold")
        for word, source, mode in (("old", old, old_mode), ("new", new, new_mode)):
            if source and source.blob:
                what = f"a link to {os.fsdecode(source.blob.head(4096))}" if mode == _LINK_MODE else "a file"
                yield _line(f"{word}: {what}", options)
    else:
        yield from _compare(title, new_path, old, new, options)
    yield "\n"


def _side(file: str, object_id: str, label: str) -> Source | None:
    if file in _ABSENT:
        return None
    # Only an id of zeros means the work tree. Git lends a work-tree path for a staged file too.
    if not object_id.strip("0") and not os.path.basename(os.path.dirname(file)).startswith("git-blob-"):
        return from_path(file, label)
    return hooks.lent(file, label)


def _config(warnings: list[str]) -> Config:
    try:
        return find_config()
    except ProtodumpError as error:
        warnings.append(f"protodump: the policy is not applied: {error}")
        return Config()


def _compare(title: str, path: str, old: Source | None, new: Source | None, options: ReportOptions) -> Iterator[str]:
    sources = [each for each in (old, new) if each is not None]
    loaded = [hooks.try_load(each) for each in sources]
    models, warnings = [each for each in loaded if isinstance(each, Model)], list[str]()
    if len(models) == 2:
        try:
            entry = entry_of(compare_without_running(models[0], models[1], _config(warnings).policy(path)), options)
            yield text_report(Report([replace(entry, title=title)], options))
            yield from (_line(warning, options, "dim") for warning in (*warnings, *entry.warnings))
            return
        except Exception as error:
            loaded = [error, error]
    if not (old and new):
        title += " (added)" if new else " (removed)"
    yield _line(title, options, "bold")
    texts = [hooks.as_text(each) if each else "" for each in (old, new)]
    is_plain_text = None not in texts and all(isinstance(each, NotAModel) for each in loaded)
    if not is_plain_text:
        for source, outcome in zip(sources, loaded, strict=True):
            if isinstance(outcome, Model):
                yield _line(f"{source.label}: {summary_of(outcome)}", options)
            else:
                yield hooks.note(source, outcome)
    if is_plain_text or (None not in texts and len(models) < len(sources) == 2):
        before, after = ((text or "").split("\n") for text in texts)
        changed = difflib.unified_diff(before, after, "old", "new", lineterm="")
        yield from (
            _line(line.expandtabs().removesuffix("\r"), options, {"+": "green", "-": "red"}.get(line[:1], ""))
            for line in changed
        )


class _LentFolder(DiskFolder):
    """`git difftool -d` copies only the changed files, and links those that the work tree has."""

    def open(self, path: str) -> Blob:
        full = os.path.join(self.path, path)
        if not os.path.exists(full):
            raise NotLent(f"{path} was not read: {hooks.EXACT_ROUTE}")
        return FileBlob(full, path)


class _LentTree(DiskTree):
    def source(self, path: str) -> Source:
        source = super().source(path)
        inside = path if source.blob is None else posixpath.dirname(path)
        return Source(path, source.name, source.blob, _LentFolder(os.path.join(self.root, inside)))


def difftool(arguments: list[str], options: ReportOptions) -> Iterator[str]:
    """The two sides, then the path that they stand for."""
    if len(arguments) < 2:
        yield _line("protodump: the difftool takes LOCAL, REMOTE and MERGED; run `protodump git install`", options)
        return
    left, right, path = arguments[0], arguments[1], (arguments[2:] or [""])[0] or arguments[1]
    if not os.path.isdir(left):
        old, new = (
            None if file in _ABSENT else hooks.lent(file, f"{word} {path}")
            for word, file in (("old", left), ("new", right))
        )
        yield from _compare(path, path, old, new, options)
        return
    sides, warnings = (Models(_LentTree(left)), Models(_LentTree(right))), list[str]()
    result = Batch(*sides, _config(warnings), options, may_run=False).run(folder_jobs(*sides))
    accounted = {*result.side_files, *(entry.path for entry in result.report.entries)}
    strays = sorted(
        {path for side in sides for path in set(side.paths.values()) - accounted if may_be_side_file(side, path)}
    )
    if result.report.entries or not strays:
        yield text_report(result.report)
    for stray in strays:
        yield _line(f"{stray}: not compared, since git passed it without its model; run `protodump git diff`", options)
    yield from (_line(warning, options, "dim") for warning in warnings)
