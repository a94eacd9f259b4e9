"""Compare the files of two folders that are known only as bytes."""

from protodump.base.errors import Unreadable
from protodump.compare.changes.difference import Kind, Unquoted
from protodump.compare.changes.not_compared import NotCompared
from protodump.compare.differences.findings import Findings, model_target
from protodump.compare.differences.long_values import lines_changed
from protodump.model.categories import Category
from protodump.model.folder_files import FileSort, FolderFile
from protodump.model.graph import Model
from protodump.model.tensor import Tensor
from protodump.model.text import decode

_MOST_TEXT_BYTES = 1 << 18


def compare_files(old: Model, new: Model) -> Findings:
    findings = Findings()
    olds, news = old.files or {}, new.files or {}
    for path in sorted(olds.keys() | news.keys()):
        files = [file for file in (olds.get(path), news.get(path)) if file and file.content]
        if files:
            category = Category.METADATA if files[0].sort == FileSort.NOTE else Category.OTHER
            _compare(findings, category, path, _content(olds.get(path)), _content(news.get(path)))
    return findings


def _content(file: FolderFile | None) -> Tensor | None:
    return file.content if file else None


def _compare(findings: Findings, category: Category, path: str, old: Tensor | None, new: Tensor | None) -> None:
    if old and new and _is_one_object(old, new):
        return
    digests: list[Unquoted | None] = []
    for side, content in (("old", old), ("new", new)):
        try:
            digests.append(Unquoted(f"file #{content.digest()}") if content else None)
        except Unreadable as error:
            findings.not_compared.append(NotCompared(side, path, str(error), category))
    if len(digests) < 2 or digests[0] == digests[1]:
        return
    delta = None
    if category == Category.OTHER and old and new:
        before, after = _text(old), _text(new)
        if before is not None and after is not None:
            delta = lines_changed(before, after)
    findings.add(category, Kind.CHANGED, model_target(), path, digests[0], digests[1], delta=delta)


def _is_one_object(old: Tensor, new: Tensor) -> bool:
    """Under git, so that a file in LFS that did not change is not fetched."""
    try:
        return bool(old.data and new.data and old.data.identity and old.data.identity == new.data.identity)
    except Unreadable:
        return False


def _text(content: Tensor) -> str | None:
    if content.data is None or content.has_only_digest or content.data.size > _MOST_TEXT_BYTES:
        return None
    whole = content.data.whole()
    return None if b"\0" in whole else decode(whole).replace("\r\n", "\n")
