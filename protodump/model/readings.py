"""Compare a model with a snapshot that an earlier release wrote.

Reading 1 is how the first release read files. Reading 2 sees more in some: it joins a checkpoint's slices, reads V1
checkpoints and assets.extra, and keeps the order of a domain's imports. A snapshot cannot be read again, so the model
is seen the old way instead, and what that leaves out is named.
"""

from protodump.model.graph import Model


def read_alike(model: Model, other: Model) -> tuple[Model, list[str]]:
    """The model as the other's reader would have read it, and the parts that this leaves out."""
    if other.snapshot_of and other.reading < model.reading and model.as_first_read:
        return model.as_first_read()
    return model, []
