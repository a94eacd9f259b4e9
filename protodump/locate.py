"""From what a user typed to a Source: a path, `-`, or `REV:path`."""

import os
import sys

from protodump.base.errors import ProtodumpError
from protodump.readers import sources


def locate(name: str) -> sources.Source:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise ProtodumpError("- reads standard input, and nothing is piped in; pipe a model in, or name a file")
        return sources.from_stream(sys.stdin.buffer, "<stdin>")
    # A file of that very name comes first.
    if ":" in name and "\0" not in name and not os.path.lexists(name) and not os.path.isabs(name):
        from protodump.git.revisions import revision_source

        return revision_source(name)
    return sources.from_path(name)
