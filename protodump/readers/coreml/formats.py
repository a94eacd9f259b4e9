"""The light half of Core ML."""

import posixpath

from protodump.model.blob import Blob
from protodump.model.dialect import Dialect
from protodump.readers.format import ZIP, FolderRule, Format
from protodump.readers.protobuf.outline import Outline, number_field, sized_field

MANIFEST, DATA, PACKAGE_SUFFIX = "Manifest.json", "Data", ".mlpackage"
# The attribute that names the inputs of a node, where its op does not say which is which.
OPERAND_NAMES = "input names"
COREML_DIALECT = Dialect(
    "Core ML",
    "protodump.readers.coreml.ops:CoreMlOps",
    declares_outputs=True,
    named_nodes=False,
    has_constant_numbers=False,
)


def _is_model(top: Outline) -> bool:
    version, description, first_model_type = number_field(1), sized_field(2), 200
    return top.has(version, description) and max(top.field_numbers) >= first_model_type


def _package_members(paths: list[str]) -> dict[str, str]:
    """Other programs have a Manifest.json too."""
    folders = {posixpath.dirname(path) for path in paths if posixpath.basename(path) == MANIFEST}
    packages = {folder for folder in folders if folder.lower().endswith(PACKAGE_SUFFIX)}
    found = {path: folder for path in paths if packages for folder in _folders_above(path) if folder in packages}
    if not folders:
        return found
    data = {path: folder for path in paths if (folder := _folder_above_data(path, folders)) is not None}
    found |= {posixpath.join(folder, MANIFEST): folder for path, folder in data.items() if path.endswith(".mlmodel")}
    return found | {path: folder for path, folder in data.items() if posixpath.join(folder, MANIFEST) in found}


def _folders_above(path: str) -> list[str]:
    return [path[:at] for at, letter in enumerate(path) if letter == "/"]


def _is_zipped_package(blob: Blob) -> bool:
    if blob.head(len(ZIP)) != ZIP:
        return False
    from protodump.readers.zips import listing_of

    return bool(packages_among([entry.filename for entry in listing_of(blob) or ()]))


def packages_among(paths: list[str]) -> set[str]:
    """The folders that are packages."""
    return set(_package_members(paths).values())


def _folder_above_data(path: str, folders: set[str]) -> str | None:
    steps = path.split("/")
    above = ("/".join(steps[:at]) for at, step in enumerate(steps) if step == DATA)
    return next((each for each in above if each in folders), None)


FORMATS = (
    Format(
        "coreml",
        "protodump.readers.coreml.reader:read",
        dialects=(COREML_DIALECT,),
        message="CoreML.Specification.Model",
        has_signature=_is_zipped_package,
        fits_fields=_is_model,
        fits_text=lambda text: text.has_any("specificationVersion"),
        sure_names=("*.mlmodel", f"*{PACKAGE_SUFFIX}.zip"),
        side_file_names=("weight.bin",),
        folder=FolderRule("Core ML manifest", lambda names: "" if MANIFEST in names else None, _package_members),
        git_patterns=("*.mlmodel", f"*{PACKAGE_SUFFIX}.zip", "**/com.apple.CoreML/weights/weight.bin"),
    ),
)
