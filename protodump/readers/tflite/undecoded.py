"""Earlier releases kept only the bytes of a TFLite file's metadata. This compares a model with their snapshots.

It needs only the Model, so it serves a new snapshot too.
"""

from dataclasses import replace

from protodump.model.graph import Model
from protodump.model.remainder import PROPERTY_PREFIX

# Starts the key of the note that has the bytes of a decoded buffer.
BYTES_OF = "bytes of "
_FIRST_TO_DECODE = 3


def settle(model: Model) -> None:
    if any(key.startswith(BYTES_OF) for key in model.notes):
        model.earlier_readings.append((_FIRST_TO_DECODE, _undecoded))


def _undecoded(model: Model) -> tuple[Model, list[str]]:
    remainder, notes = dict(model.remainder), dict(model.notes)
    for key in model.notes:
        if key.startswith(BYTES_OF):
            name, stored = key.removeprefix(BYTES_OF), notes.pop(key)
            if name in notes:
                notes[name] = stored
            else:
                remainder[PROPERTY_PREFIX + name] = stored
    return replace(model, remainder=remainder, notes=notes), []
