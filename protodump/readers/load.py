"""Find a source's format and hand it to that format's reader."""

import contextlib
import os
import posixpath
from collections.abc import Callable
from functools import cache, partial

from protodump.base import process
from protodump.base.errors import Malformed, MissingExtra, NotAModel, ProtodumpError, Unreadable, UnreadFormat
from protodump.base.registry import imported
from protodump.model.blob import Blob
from protodump.model.folder_files import FileSort
from protodump.model.graph import Model
from protodump.readers import registry
from protodump.readers.detection.detect import Detected, detect
from protodump.readers.detection.refusals import refuse_conflict
from protodump.readers.format import Format
from protodump.readers.protobuf.text_forms import SyntaxFault
from protodump.readers.protobuf.wire import Truncated
from protodump.readers.request import Choices, Request
from protodump.sources.disk import DiskFolder
from protodump.sources.hub.addresses import is_address
from protodump.sources.locate import locate
from protodump.sources.source import Source

_MOST_EXAMPLES = 3


def find_source(name: str) -> Source:
    """What a user means by a path, `-`, `REV:path` or an address on the hub."""
    if is_address(name):
        from protodump.readers.model_folders.other_formats import in_other_formats
        from protodump.sources.hub.tree import hub_source

        source = hub_source(name, in_other_formats)
    else:
        source = locate(name, [known.optional_suffix for known in registry.formats() if known.optional_suffix])
    for known in registry.formats():
        main = known.main_file_beside(source.name) if known.main_file_beside else None
        if main is not None and main in source.folder.files():
            return Source(source.label, main, source.folder.side_file(main), source.folder, source.path)
    return source


def introduce(old: Source, new: Source) -> None:
    """Before two sides are loaded, so that a file which both have is not fetched for either."""
    old.folder.meet(old.name, new)
    new.folder.meet(new.name, old)


def find_source_or_revision(name: str) -> Source:
    """A revision on its own stands for all its files."""
    if name != "-" and not os.path.lexists(name):
        from protodump.sources.revisions import find_tree

        with contextlib.suppress(ValueError):
            if (":" not in name or name.startswith(":/")) and (tree := find_tree(name)):
                return find_source(f"{tree if ':' in name else name}:")
    return find_source(name)


def load(source: Source, choices: Choices | None = None) -> Model:
    choices = choices or Choices()
    process.reuse_freed_memory()
    try:
        model = _read_message(source, choices) if choices.message_class else _read_model(source, choices)
    except SyntaxFault as error:
        refuse_conflict(source)
        raise ProtodumpError(f"{source.label}: {error}") from None
    except MissingExtra as error:
        raise UnreadFormat(f"{source.label} {error}") from None
    except Malformed as error:
        refuse_conflict(source)
        cause = "is truncated or damaged" if isinstance(error, Truncated) else "cannot be read"
        fix = "" if ";" in str(error) else "; copy or export it again"
        raise ProtodumpError(f"{source.label} {cause}: {error}{fix}") from None
    model.warnings += source.folder.warnings
    model.label, model.file_bytes = source.label, cache(partial(_file_bytes, model.source, model.side_files))
    return model


def _file_bytes(source: Source, side_files: set[str]) -> int:
    total = source.blob.size if source.blob else 0
    for name in {posixpath.normpath(each) for each in side_files} - {source.name}:
        # One that is missing is reported with the weights that it holds.
        with contextlib.suppress(ProtodumpError):
            total += source.folder.side_file(name).size
    return total


def _read_message(source: Source, choices: Choices) -> Model:
    from protodump.readers.user_schema import read_message

    model = read_message(source, choices.message_class)
    model.source = source
    return model


def _read_model(source: Source, choices: Choices) -> Model:
    if choices.format is not None:
        registry.format_named(choices.format)
    if source.blob is None:
        return _read_folder(source, choices)
    return _read_weights(source, choices)


def _read_folder(source: Source, choices: Choices) -> Model:
    from protodump.readers.model_folders import belonging, contents

    model = contents.without_weights(source) if choices.is_only_folder else _read_weights(source, choices)
    paths = belonging.files_within(source.folder) if choices.own_files is None else list(choices.own_files)
    if paths:
        taken = {model.source.name, *map(posixpath.normpath, model.side_files)}
        for known, rule in registry.folder_rules():
            if known.name == model.format:
                taken.update(path for path, folder in rule.members(paths).items() if not folder)
        contents.add_contents(model, source.folder, [path for path in paths if path not in taken])
    return model


def _read_weights(source: Source, choices: Choices) -> Model:
    source, folder_format = main_file(source)
    found = Detected(folder_format) if folder_format else detect(source, choices.format)
    request = Request(source, found.format.name, choices, found.text)
    model: Model = imported(found.format.reader)(request)
    if model.dialect.settle:
        imported(model.dialect.settle)(model)
    model.warnings += [f"{source.label}: {warning}" for warning in request.warnings]
    model.source = source
    return model


def main_file(source: Source) -> tuple[Source, Format | None]:
    """The source itself, or the file that stands for its folder. A folder that stays one comes with its format."""
    if source.blob is not None:
        return source, None
    rules, names = registry.folder_rules(), source.folder.files()
    for folder_format, rule in rules:
        name = rule.main_file(names)
        if name == "":
            return source, folder_format
        if name is not None:
            return _file_in(source, name), None
    deep_names = [posixpath.basename(path) for path in source.folder.files(deep=True)]
    for folder_format, rule in rules:
        if rule.searches_deep and rule.main_file(deep_names) == "":
            return source, folder_format
    for _, rule in rules:
        found = [name for name in names if rule.is_main_file and _has_content(source, name, rule.is_main_file)]
        if len(found) == 1:
            return _file_in(source, found[0]), None
    wanted = [rule.description for _, rule in rules]
    models = [path for path in source.folder.files(deep=True) if registry.is_surely_a_model(path)]
    fix = "name a file in it" + (f", such as {' or '.join(models[:_MOST_EXAMPLES])}" if models else "")
    raise NotAModel(f"{source.label} is a folder with no {', '.join(wanted[:-1])} or {wanted[-1]}; {fix}")


def _file_in(source: Source, name: str) -> Source:
    folder = source.folder.around(name)
    return Source(source.label, name, folder.side_file(name), folder, source.path)


def _has_content(source: Source, name: str, fits: Callable[[Blob], bool]) -> bool:
    try:
        return fits(source.folder.around(name).side_file(name))
    except Unreadable:
        return False


def files_of(model: Model) -> list[str]:
    """The files on disk that the model is read from."""
    source = model.source
    if source is None or not isinstance(source.folder, DiskFolder):
        return []
    names = [name for name in (source.name, *model.side_files) if name and "\0" not in name]
    names += [path for path, file in (model.files or {}).items() if file.sort != FileSort.NOTE]
    names += [posixpath.join(place, name) for place, own in model.tokenizers.items() for name in own.files]
    return [os.path.join(source.folder.path, name) for name in names]
