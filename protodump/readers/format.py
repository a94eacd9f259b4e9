"""The light half of a format: all that can be said of it without importing its reader."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from protodump.model.blob import Blob
from protodump.model.dialect import Dialect
from protodump.readers.protobuf.outline import Outline
from protodump.readers.protobuf.text_outline import TextOutline

ZIP = b"PK\x03\x04"  # how the archives of several formats start


class Evidence(IntEnum):
    """How much it says when a file has a format's fields or keys. Of two formats that fit, the higher wins."""

    WEAK = 1  # a few fields that many messages have
    FAIR = 2
    STRONG = 3
    CERTAIN = 4  # a key that no other format would use


class FolderRule(NamedTuple):
    """For a format whose models are folders."""

    description: str  # of what such a folder holds
    # From the names in a folder to the file that stands for it: "" for the folder itself, None if it is no such model.
    main_file: Callable[[list[str]], str | None]
    # From all the paths of a tree to those that are part of such a model, each with that model's folder.
    members: Callable[[list[str]], dict[str, str]] = lambda paths: {}
    comes_first: bool = False  # a folder that fits other rules too is this one's, as a trainer's with its logs is
    searches_deep: bool = False  # a folder that the user names may keep the files in subfolders
    # For a main file that may have any name. It stands for a folder that is no other model, if it is the only one.
    is_main_file: Callable[[Blob], bool] | None = None


class Format(NamedTuple):
    name: str
    reader: str = ""  # the `module:function` that takes a Request and returns a Model
    description: str = ""  # for a format with no reader: what such a file is, and what to do
    dialects: tuple[Dialect, ...] = ()  # those of its models, which a snapshot names
    message: str = ""  # the full name of the protobuf message that it is, if any

    # How to recognise it. A signature, such as a checksum, is tried first, unless its evidence is weak.
    has_signature: Callable[[Blob], bool] | None = None
    fits_fields: Callable[[Outline], bool] | None = None
    fits_text: Callable[[TextOutline], bool] | None = None
    evidence: Evidence = Evidence.STRONG

    # Its files, as patterns for a name in lower case. Content decides the format, so these only say where to look.
    usual_names: tuple[str, ...] = ()
    sure_names: tuple[str, ...] = ()  # a file so named that is no model is a broken one
    reads_by_name: bool = False  # its reader is the best at saying how such a file is broken
    unread_paths: tuple[str, ...] = ()  # for a format with no reader: whole paths that are its own, whatever they hold
    side_file_names: tuple[str, ...] = ()
    optional_suffix: str = ""  # which users leave off its path
    main_file_beside: Callable[[str], str | None] | None = None  # from a side file's name, where users give that
    first_part: Callable[[str], str | None] | None = None  # from the path of a later part of a split model
    folder: FolderRule | None = None

    # What `git install` claims. Patterns that other programs use too are claimed only in one repository.
    git_patterns: tuple[str, ...] = ()
    local_git_patterns: tuple[str, ...] = ()
