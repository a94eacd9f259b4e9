"""The page, as a format of report. Several models make a list, from which each can be opened."""

import base64
import gzip
from dataclasses import replace

from protodump.base.errors import ProtodumpError
from protodump.base.json_text import Json
from protodump.compare.diff import Diff, Verdict
from protodump.model.text import count_of, escape, size_text
from protodump.reports.entries import Entry, Report, ReportOptions, bare_entry
from protodump.reports.formats import ReportFormat
from protodump.reports.lines import plain
from protodump.reports.text import body_of, entry_with_body
from protodump.viewer import layout
from protodump.viewer.content import diff_content
from protodump.viewer.page import as_json, diff_page, document
from protodump.viewer.page_data import given

# Once the drawings fill this much of a page, further models get their text report.
MOST_DRAWN_BYTES = 8_000_000


def _entry(diff: Diff, options: ReportOptions) -> Entry:
    return replace(bare_entry(diff), diff=diff)


def _write(report: Report) -> str:
    entries = report.entries
    if len(entries) == 1 and entries[0].diff:
        try:
            return diff_page(entries[0].diff, report.notes)
        except ProtodumpError:
            if not report.is_batch:
                raise
    models: dict[int, Json] = {}
    room = MOST_DRAWN_BYTES
    # Those that fail have the first claim on the room.
    for at in sorted(range(len(entries)), key=lambda each: not entries[each].fails):
        models[at] = _listed(entries[at], report.options, room)
        room -= len(models[at].get("packed", ""))
    is_alone = len(entries) == 1
    names = [entries[0].title] if is_alone else report.sides or [count_of(len(entries), "model")]
    return document(
        {
            "names": [escape(name) for name in names],
            "headline": escape(entries[0].headline if is_alone else report.headline),
            "verdict": report.verdict,
            "notes": [escape(each) for each in report.notes],
            "models": [models[at] for at in range(len(entries))],
        }
    )


def _listed(entry: Entry, options: ReportOptions, room: int) -> Json:
    # A checkpoint that is the folder itself has no path within it.
    is_folder_itself = "." in (entry.path, entry.old_path)
    title = " → ".join(entry.diff.labels) if entry.diff and is_folder_itself else entry.title
    listed: Json = {"title": escape(title), "verdict": entry.verdict, "headline": escape(entry.headline)}
    listed |= given(fails=entry.fails, isNews=entry.is_news)
    if entry.diff and entry.verdict != Verdict.SAME:
        layout.require_engine()
        if room <= 0:
            listed["undrawn"] = f"the page is full at {size_text(MOST_DRAWN_BYTES)}; compare this model alone to see it"
        else:
            try:
                return listed | {"packed": _packed(diff_content(entry.diff))}
            except ProtodumpError as error:
                listed["undrawn"] = escape(str(error))
    body = body_of(entry_with_body(entry.diff, options) if entry.diff else entry)
    return listed | {"lines": [plain(line) for line in body]}


def _packed(content: Json) -> str:
    """About a tenth of the size. The page unpacks a model when it is opened."""
    return base64.b64encode(gzip.compress(as_json(content).encode(), compresslevel=6, mtime=0)).decode()


FORMAT = ReportFormat(_entry, _write, keeps_diff=True)
