"""The dialects of PyTorch's graphs: as `add_graph` logs them, and as TorchScript holds them."""

from protodump.model.dialect import Dialect
from protodump.readers.format import Format

PYTORCH_DIALECT = Dialect("PyTorch", named_free_values=False, named_functions=False)
TORCHSCRIPT_DIALECT = PYTORCH_DIALECT._replace(
    name="TorchScript", ordered_interface=True, named_interface=False, declares_outputs=True
)

FORMATS = (Format("torch-graph", dialects=(PYTORCH_DIALECT, TORCHSCRIPT_DIALECT)),)
