"""What makes a zip archive PyTorch's: one folder, named after the file as it was saved, with a pickle in it."""

from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.readers import zips
from protodump.readers.decoding import Budget

PICKLE = "data.pkl"


def _is_pickle(path: str) -> bool:
    return path.partition("/")[2] == PICKLE


def has_pickle(blob: Blob) -> bool | None:
    """None if the archive cannot be listed."""
    listing = zips.listing_of(blob)
    return None if listing is None else any(_is_pickle(entry.filename) for entry in listing)


def entries_of(blob: Blob, budget: Budget) -> dict[str, Blob]:
    """By their names within the folder."""
    entries = zips.entries_of(blob, budget)
    pickle = next(filter(_is_pickle, entries), None)
    if pickle is None:
        raise Malformed(f"it is a zip archive with no {PICKLE}; save the model with torch.save")
    found = {}
    for path, entry in entries.items():
        name = path.removeprefix(pickle.removesuffix(PICKLE))
        if name in found:
            raise Malformed(f"its entry {name} comes twice")
        found[name] = entry
    return found
