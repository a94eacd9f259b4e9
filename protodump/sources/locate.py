"""From what a user typed to a Source: a path, `-`, or `REV:path`."""

import os
import sys
from collections.abc import Iterable

from protodump.base.errors import ProtodumpError
from protodump.sources.disk import from_path
from protodump.sources.source import Source
from protodump.sources.streams import from_stream


def locate(name: str, optional_suffixes: Iterable[str] = ()) -> Source:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise ProtodumpError("- reads standard input, and nothing is piped in; pipe a model in, or name a file")
        return from_stream(sys.stdin.buffer, "<stdin>")
    # A file of that very name comes first.
    if os.path.lexists(name) or "\0" in name:
        return from_path(name)
    for suffix in optional_suffixes:
        if os.path.isfile(name + suffix):
            return from_path(name + suffix, name)
    if ":" in name and not os.path.isabs(name):
        from protodump.sources.revisions import revision_source

        return revision_source(name)
    return from_path(name)
