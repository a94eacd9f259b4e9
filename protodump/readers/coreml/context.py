"""What the parts of the reader share while they read one file."""

import posixpath
from functools import partial

from protodump.base.naming import Namer
from protodump.model.blob import Blob, Lazy
from protodump.model.graph import Model
from protodump.model.packed_bits import Unpacked
from protodump.model.remainder import Ref
from protodump.readers.coreml.weight_file import stored_at, used_bytes
from protodump.readers.protobuf.remainders import Remainders
from protodump.readers.protobuf.skeleton import Document
from protodump.sources.source import Folder
from protodump.sources.streams import Scratch

_BESIDE_THE_MODEL = "@model_path/"
# Fields that name a value of a neural network.
_MENTIONS = (
    "CategoricalCrossEntropyLossLayer.input",
    "MeanSquaredErrorLossLayer.input",
    "NeuralNetworkClassifier.labelProbabilityLayerName",
)


class Context:
    def __init__(self, model: Model, document: Document, folder: Folder, subfolder: str) -> None:
        """`subfolder` is where the file lies in `folder`."""
        self.model, self.document, self._folder, self._subfolder = model, document, folder, subfolder
        mentions = {f"CoreML.Specification.{each}": partial(Ref, "value") for each in _MENTIONS}
        self.remainders, self.scratch = Remainders(document, mentions), Scratch()
        self.function_names = Namer()
        self._tensors: dict[tuple[str, int, str, int], Blob] = {}
        self._offsets: dict[str, set[int]] = {}  # of the records that are used, by their file

    def side_data(self, name: str, offset: int, dtype: str, bits: int = 0, count: int = 0) -> tuple[Blob, str]:
        """The values that lie in a file of weights, and that file's name as seen from the model's.

        With `bits`, `count` values of that width are packed there. Constants that lie in one place get one blob.
        """
        location = name.removeprefix(_BESIDE_THE_MODEL) or "(no name)"
        path = posixpath.normpath(posixpath.join(self._subfolder, location))
        self.model.side_files.add(path)
        if path not in self._offsets:
            self._offsets[path] = set()
            self.model.used_bytes.append(used_bytes(self._folder, path, self._offsets[path]))
        self._offsets[path].add(offset)
        data: Blob = Lazy(partial(stored_at, self._folder, path, offset, dtype))
        data = Unpacked(data, bits, count) if bits else data
        return self._tensors.setdefault((path, offset, dtype, count), data), location
