"""A whole format in one module: a signature, then named float32 vectors as JSON. More may lie in a side file."""

import json

from protodump.model.dialect import Dialect
from protodump.model.graph import Model
from protodump.model.tensor import Tensor, tensor_of
from protodump.readers.format import Format

SIGNATURE = b"TOY\0"
DIALECT = Dialect("Toy")


def read(request):
    model = Model("toy", DIALECT)
    for name, values in json.loads(request.blob.whole().removeprefix(SIGNATURE)).items():
        if isinstance(values, str):
            model.side_files.add(values)
            data = request.source.folder.side_file(values)
            model.variables.append(Tensor(name, "uint8", (data.size,), data))
        else:
            model.variables.append(tensor_of(name, "float32", (len(values),), values))
    return model


FORMATS = (
    Format(
        "toy",
        f"{__name__}:read",
        dialects=(DIALECT,),
        has_signature=lambda blob: blob.head(len(SIGNATURE)) == SIGNATURE,
        sure_names=("*.toy",),
        git_patterns=("*.toy",),
    ),
)
