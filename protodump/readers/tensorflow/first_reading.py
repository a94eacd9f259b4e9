"""How the first release read a TensorFlow model, for comparing it with a snapshot of that time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from protodump.model.graph import Model
from protodump.model.tensor import Tensor


def add_to_reading(model: Model, variables: Mapping[Tensor, Sequence[Tensor]], unseen: str = "") -> None:
    """`variables` are those that it saw as other tensors, or as none. `unseen` starts the keys that it lacked."""

    def as_first_read(seen: Model) -> tuple[Model, list[str]]:
        tensors = [part for each in seen.variables for part in variables.get(each, [each])]
        remainder = {key: value for key, value in seen.remainder.items() if not (unseen and key.startswith(unseen))}
        lacks_some = len(remainder) < len(seen.remainder) or not all(variables.values())
        return replace(seen, variables=tensors, remainder=remainder), [unseen] if lacks_some else []

    model.earlier_readings.append((2, as_first_read))
