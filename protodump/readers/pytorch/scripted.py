"""TorchScript keeps its code as text. That is compared, and never parsed."""

import re
from collections.abc import Mapping

import xxhash

from protodump.model.readings import CODE
from protodump.model.remainder import Remainder
from protodump.model.text import encode

# TorchScript numbers its classes as it meets them.
MANGLING = re.compile(r"[./]?___torch_mangle_\d+")
_DEFINITION = re.compile(r"(?m)^(?=class |def )")
_CLASS_NAME = re.compile(r"class (\w+)")


def code_by_file(texts: Mapping[str, str]) -> Remainder:
    """The files of classes that differ only in their numbers are joined."""
    joined: dict[str, list[str]] = {}
    for name, text in texts.items():
        joined.setdefault(MANGLING.sub("", name), []).append(MANGLING.sub("", text))
    return {f"entry {name}": "".join(sorted(parts)) for name, parts in joined.items()}


def code_by_object(texts: Mapping[str, str], classes: Mapping[str, str]) -> Remainder:
    """Which code each object runs, where its class has several. Two layers may trade their strides in this way.

    `classes` has the full name of each object's class, by the object's path.
    """
    digests: dict[str, str] = {}
    versions: dict[str, set[str]] = {}
    for name, text in texts.items():
        module = name.removeprefix("code/").removesuffix(".py").replace("/", ".")
        for definition in _DEFINITION.split(text):
            if named := _CLASS_NAME.match(definition):
                full_name = f"{module}.{named[1]}"
                digests[full_name] = xxhash.xxh3_64_hexdigest(encode(MANGLING.sub("", definition)))
                versions.setdefault(MANGLING.sub("", full_name), set()).add(digests[full_name])
    return {
        f"{CODE} of {path or 'the whole'}": f"#{digests[name]}"
        for path, name in classes.items()
        if name in digests and len(versions[MANGLING.sub("", name)]) > 1
    }
