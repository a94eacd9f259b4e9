"""What a weight's name says. The converter keeps the checkpoint's name, with underscores for its dots.

encoder.layer.0.output.dense.weight                       in the checkpoint
encoder_layer_0_output_dense_weight_to_fp16_quantized     in an ML Program
encoder_layer.0/output_dense                              its layer
"""

import re
from collections.abc import Iterable

# What the converter's passes add to a name, and what torch.export puts before it.
_ADDED = re.compile(r"\A[pb]_|(_to_fp(16|32)|_quantized|_palettized|_pcs|_sparsified|_promoted(_\d+)?|_cast_fp16)+\Z")
_ROLE = re.compile(r"(.+)[._](weight|bias|running_mean|running_var)\Z")
_LONGEST, _MOST_DROPPED = 1000, 4


def written_name(name: str) -> str:
    """Empty for one that the converter made up."""
    plain = _ADDED.sub("", name[:_LONGEST])
    # A neural network's own weights are named here after their layers, which are counters.
    return plain if _ROLE.match(plain) and "/" not in plain else ""


def layer_of(name: str) -> str:
    found = _ROLE.match(written_name(name))
    return re.sub(r"_(\d+)(?:_|\Z)", r".\1.", found[1]).rstrip(".") if found else ""


def namesakes(others: Iterable[str], own: Iterable[str]) -> dict[str, str]:
    """For each name of another format, the one here that ends as it does. Either may have a wrapper's name first."""
    holders: dict[str, set[str]] = {}
    for name in own:
        for ending in _endings(re.split(r"[._]", name)):
            holders.setdefault(ending, set()).add(name)
    claims: dict[str, list[tuple[int, str]]] = {}
    for name in others:
        ending = next((each for each in _endings(name.split(".")) if each in holders), "")
        if len(holders.get(ending, ())) == 1:
            claims.setdefault(min(holders[ending]), []).append((-len(ending), name))
    best = {name: sorted(found) for name, found in claims.items()}
    return {found[0][1]: name for name, found in best.items() if len(found) == 1 or found[0][0] < found[1][0]}


def _endings(steps: list[str]) -> list[str]:
    """Longest first. A number is never dropped, and a lone `weight` says nothing."""
    most = next((at for at, step in enumerate(steps) if step.isdigit()), len(steps))
    return ["_".join(steps[at:]) for at in range(min(most, _MOST_DROPPED, len(steps) - 2) + 1)]
