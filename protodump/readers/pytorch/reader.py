"""A file of torch.save, an index with its shards, or a model's folder."""

from protodump.base.errors import Malformed
from protodump.model.blob import Blob
from protodump.model.graph import Model
from protodump.readers import zips
from protodump.readers.format import ZIP
from protodump.readers.model_folders.reading import read_any
from protodump.readers.packed.unpacking import unpacked
from protodump.readers.pytorch.formats import CHECKPOINT_DIALECT, SHARD_SUFFIX
from protodump.readers.pytorch.saved import read_saved
from protodump.readers.request import Request


def read(request: Request) -> Model:
    return unpacked(read_any(request, SHARD_SUFFIX, Model("pytorch", CHECKPOINT_DIALECT), _read_file), request)


def _read_file(blob: Blob) -> Model:
    # One reader of zip archives would take the first, and another the last.
    if (
        blob.head(len(ZIP)) == ZIP
        and min((entry.header_offset for entry in zips.listing_of(blob) or ()), default=0) > 0
    ):
        raise Malformed("it holds several archives end to end; for a distributed checkpoint, name its folder")
    return read_saved(blob)
