"""Work out from a layer's scales how many values each serves, and hold that against the configuration."""

from collections.abc import Sequence

from protodump.model.tensor import Tensor
from protodump.model.types import Sizes
from protodump.readers.packed.layer import Layer, Misfit, Settings, positive
from protodump.readers.packed.steps import grid_of

_BY_LAYER = ("dynamic", "extra_config")


def stated(settings: Settings, *keys: str) -> int | None:
    """A number that holds for every layer, if the configuration has one."""
    if any(settings.get(key) for key in _BY_LAYER):
        return None
    return next((settings[key] for key in keys if type(settings.get(key)) is int), None)


def group_size(layer: Layer, scales: Tensor, inputs: int, groups: int, settings: Settings) -> int:
    """For GPTQ and AWQ. The last group may be short, and -1 stands for one group."""
    for_all = stated(settings, "group_size", "q_group_size")
    size = inputs if for_all == -1 else positive(settings.get("group_size", for_all))
    if size and -(-inputs // size) == groups:
        return min(size, inputs)
    if for_all and size:
        raise Misfit(f"its scales are for {groups} groups, and {inputs} inputs in groups of {size} make another number")
    if inputs % groups:
        raise layer.misfit(scales)
    return inputs // groups


def blocks_for(layer: Layer, scales: Tensor, shape: Sizes, known: Sequence[Sizes], is_open: bool) -> Sizes:
    """The lengths of the block that each scale serves.

    `known` are lengths along the last two axes. With `is_open`, any others will do that divide the shape.
    """
    if scales.count == 1 and len(scales.shape) < 2:
        return shape
    grid = scales.shape + (1,) * (len(shape) - len(scales.shape))
    for last_two in known:
        blocks = (*(1 for _ in shape[2:]), *map(min, last_two, shape[-2:]))
        if grid_of(shape, blocks) == grid:
            return blocks
    divides = len(grid) == len(shape) and all(n and size % n == 0 for size, n in zip(shape, grid, strict=True))
    if divides and (is_open or not known):
        return tuple(size // count for size, count in zip(shape, grid, strict=True))
    wanted = f"for blocks of {known[0][0]} by {known[0][1]}" if len(known) == 1 and not is_open else ""
    raise layer.misfit(scales, wanted)


def block_setting(value: object) -> list[Sizes]:
    """As `blocks_for` takes it: none, unless the setting is two lengths."""
    is_block = isinstance(value, list) and len(value) == 2 and all(map(positive, value))
    return [tuple(value)] if isinstance(value, list) and is_block else []
