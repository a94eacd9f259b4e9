"""An .mlpackage is a folder. Its manifest lists the items under Data, by identifiers that are random."""

import posixpath
from functools import partial
from typing import Any, NamedTuple

from protodump.base import limits
from protodump.base.errors import Malformed, NotAModel, Unreadable
from protodump.model.blob import Blob, Lazy
from protodump.model.graph import Model
from protodump.model.readings import EXTRA_FILE
from protodump.model.remainder import Remainder
from protodump.model.tensor import Tensor
from protodump.readers.coreml.formats import DATA, MANIFEST, PACKAGE_SUFFIX
from protodump.readers.coreml.weight_file import HEADER_BYTES
from protodump.readers.coreml.zipped import ZippedPackage
from protodump.readers.plain import plain_json
from protodump.readers.protobuf.text_forms import SyntaxFault, load_json
from protodump.sources.source import Source
from protodump.sources.text import read_text

_ROOT, _ITEMS = "rootModelIdentifier", "itemInfoEntries"
# Xcode keeps here what was typed into its editor.
_DESCRIPTIONS = ("Metadata.json", "FeatureDescriptions.json")


class Package(NamedTuple):
    source: Source
    root: str  # the path of its model
    blob: Blob
    notes: Remainder

    def add_to(self, model: Model) -> None:
        """Its manifest, and the files that its model does not name."""
        folder = self.source.folder
        model.side_files |= {MANIFEST, self.root}
        model.notes |= self.notes
        # A folder of another name may hold more than the package.
        is_all_its_own = isinstance(folder, ZippedPackage) or _is_named_as_package(self.source)
        for path in folder.files(deep=True):
            is_its_own = is_all_its_own or path.startswith(f"{DATA}/")
            if is_its_own and path not in model.side_files and not _is_left_by_finder(path):
                model.side_files.add(path)
                _add_file(model, path, Lazy(partial(folder.side_file, path)))
        if isinstance(folder, ZippedPackage):
            model.side_files.clear()
            for path, data in folder.beside.items():
                if not _is_left_by_finder(path):
                    model.remainder[f"{EXTRA_FILE} ../{path}"] = Tensor("", "file", (), data, path)


def _is_named_as_package(source: Source) -> bool:
    return any(name.rstrip("/\\").lower().endswith(PACKAGE_SUFFIX) for name in (source.label, source.path))


def _is_left_by_finder(path: str) -> bool:
    name = posixpath.basename(path)
    return name == ".DS_Store" or name.startswith("._")


def _add_file(model: Model, path: str, data: Blob) -> None:
    name, file = posixpath.basename(path), Tensor("", "file", (), data, path)
    if name.startswith(".") or not path.startswith(f"{DATA}/"):
        model.remainder[f"{EXTRA_FILE} {path}"] = file
    elif name in _DESCRIPTIONS:
        model.notes[path] = file
    elif not (name == "weight.bin" and _holds_no_weights(data)):
        model.remainder[path] = file


def _holds_no_weights(data: Blob) -> bool:
    try:
        return data.size <= HEADER_BYTES
    except Unreadable:
        return False


def open_package(source: Source) -> Package:
    """From its folder, or from a zip archive of that."""
    if source.blob is not None:
        source = Source(source.label, "", None, ZippedPackage(source.blob))
    manifest = _manifest(source)
    items, root = manifest.pop(_ITEMS, None), manifest.pop(_ROOT, None)
    if not isinstance(items, dict) or not all(isinstance(each, dict) and "path" in each for each in items.values()):
        raise Malformed(f"its {MANIFEST} has no proper {_ITEMS}")
    if not isinstance(root, str) or root not in items:
        raise Malformed(f"its {MANIFEST} does not say which item is the model")
    path = posixpath.normpath(f"{DATA}/{items[root]['path']}")
    try:
        blob = source.folder.side_file(path)
    except Unreadable as error:
        raise type(error)(f"{source.label} cannot be read: {error}") from None
    notes = manifest | {f"item {each.pop('path')}": each for each in items.values()}
    return Package(source, path, blob, {f"manifest {key}": each for key, each in notes.items()})


def _manifest(source: Source) -> dict[str, Any]:
    is_package = _is_named_as_package(source) or bool(source.folder.files(DATA, deep=True))
    blob = source.folder.side_file(MANIFEST)
    try:
        manifest = plain_json(load_json(read_text(blob))) if blob.size <= limits.MAX_HEADER_BYTES else None
    except (SyntaxFault, Malformed):
        manifest = None
    if isinstance(manifest, dict) and (is_package or _ROOT in manifest):
        return manifest
    if is_package:
        raise Malformed(f"its {MANIFEST} is not a JSON object")
    raise NotAModel(f"{source.label} is a folder whose {MANIFEST} is not a Core ML package's; name a file in it")
