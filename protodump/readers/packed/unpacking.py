"""Put each packed weight in the place of its parts, under the name that its source has for it."""

import json
from dataclasses import replace

from protodump.base.errors import Malformed, Unreadable
from protodump.model.graph import Model
from protodump.model.packing import NOT_READ, is_not_read
from protodump.model.tensor import Tensor
from protodump.readers import codings
from protodump.readers.model_folders import layout
from protodump.readers.packed import awq, bitsandbytes, compressed_tensors, fp8, gpt_oss, gptq, mlx, steps, unknown
from protodump.readers.packed.description import Description, description_of
from protodump.readers.packed.layer import Layer, Misfit, MissingPart, Settings, UnknownVariant, Unpacking
from protodump.readers.packed.rounding import explaining
from protodump.readers.request import Request

# By the name that a configuration has for each.
_METHODS = {
    "gptq": gptq.METHOD,
    "awq": awq.METHOD,
    "compressed-tensors": compressed_tensors.METHOD,
    "fp8": fp8.METHOD,
    "fbgemm_fp8": fp8.METHOD,
    "mxfp8": fp8.METHOD,
    "bitsandbytes": bitsandbytes.METHOD,
    "mlx": mlx.METHOD,
    "mxfp4": gpt_oss.METHOD,
}
# GPT-2 keeps these with their inputs first, and quantizers turn them.
_TURNED_IN_GPT_2 = ("c_attn", "q_attn", "c_proj", "c_fc")
_UNNAMED = "an unknown method"


def unpacked(model: Model, request: Request) -> Model:
    """Raises Malformed for parts that do not fit the method which the configuration names."""
    if not any(unknown.is_narrow(tensor) or tensor.name.endswith(".absmax") for tensor in model.variables):
        return model
    description = description_of(request.source)
    has_all_shards = not (model.unread or layout.is_shard(request.source.name))
    weights = _Unpacker(model.variables, description, has_all_shards).weights()
    # Each takes the place of its first part.
    by_part = {part: weight for weight in weights for part in weight.parts}
    model.variables = list(dict.fromkeys(by_part.get(tensor, tensor) for tensor in model.variables))
    for dtype in dict.fromkeys(weight.dtype for weight in weights if is_not_read(weight)):
        request.warnings.append(f"its weights that are {dtype} cannot be unpacked, so their true sizes are not known")
    if weights and request.source.blob is None and not description.settings:
        request.warnings.append("its weights are packed, and no configuration tells a loader how")
    return model


class _Unpacker:
    def __init__(self, tensors: list[Tensor], description: Description, has_all_shards: bool) -> None:
        self._description, self._has_all_shards = description, has_all_shards
        self._tensors = {tensor.name: tensor for tensor in tensors if tensor.coding is None}
        self._failures: dict[str, tuple[str, str]] = {}  # by layer: the method, and why its weight was not read

    def weights(self) -> list[Tensor]:
        method, settings, _ = self._description
        try:
            if method and method not in _METHODS:
                raise UnknownVariant(method)
            if method == "compressed-tensors":
                compressed_tensors.refuse_unknown(settings)
        except UnknownVariant as error:
            layers = unknown.by_layer(self._tensors.values())
            packed = {name: parts for name, parts in layers.items() if any(map(unknown.is_narrow, parts))}
            return [self._not_read(name, parts, *_variant(error)) for name, parts in packed.items()]
        weights = [weight for name, layers in self._layers().items() for weight in self._unpacked(name, layers)]
        return weights + self._left_over({part for weight in weights for part in weight.parts})

    def _layers(self) -> dict[str, list[Layer]]:
        """By their methods."""
        found: dict[str, list[Layer]] = {}
        for tensor in self._tensors.values():
            layer = Layer(tensor, self._tensors)
            method = self._description.method or _method_by_names(layer)
            if method and _METHODS[method].holds_values(layer):
                found.setdefault(method, []).append(layer)
        return found

    def _unpacked(self, method: str, layers: list[Layer]) -> list[Tensor]:
        settings: Settings = self._description.settings or _METHODS[method].infer(layers)
        weights = []
        for layer in layers:
            try:
                weights.append(self._weight(layer, _METHODS[method].unpack(layer, settings)))
            except UnknownVariant as error:
                self._failures[layer.name] = _variant(error)
            except (Misfit, Unreadable) as error:
                self._note_misfit(layer.name, method, error)
        return weights

    def _note_misfit(self, layer: str, method: str, error: Exception) -> None:
        """With no configuration, the names may be those of another method."""
        may_be_elsewhere = isinstance(error, Unreadable) or (
            isinstance(error, MissingPart) and not self._has_all_shards
        )
        if self._description.settings and not may_be_elsewhere:
            raise Malformed(f"{layer or 'its weight'} is packed by {method}, but {error}; quantize or copy it again")
        self._failures[layer] = method, f"it looks packed by {method}, but {error}"

    def _weight(self, layer: Layer, unpacking: Unpacking) -> Tensor:
        name, real = layer.prefix + unpacking.name, explaining(unpacking.real, unpacking.allowance)
        if name != layer.main.name and name in self._tensors:
            raise Misfit(f"it has both {layer.own_name} and {unpacking.name}")
        if self._description.model_type == "gpt2" and layer.name.endswith(_TURNED_IN_GPT_2) and len(real.shape) == 2:
            real = steps.turned(real)
        coded = codings.coded(layer.main, real, f"{unpacking.dtype} {unpacking.recipe}", layer.taken)
        return _standing_for(coded, name, unpacking.dtype, [layer.main, *layer.taken])

    def _left_over(self, taken: set[Tensor]) -> list[Tensor]:
        """The layers that failed, and those with parts that no method asked for."""
        weights, method = [], self._description.method
        unpacked = {unknown.split_name(part.name)[0] for part in taken}
        for name, parts in unknown.by_layer(part for part in self._tensors.values() if part not in taken).items():
            telling = unknown.telling_part(parts)
            if name not in self._failures and telling and name not in unpacked:
                own = unknown.split_name(telling.name)[1]
                if method and not any(unknown.is_narrow(part) and part.name.endswith(".weight") for part in parts):
                    self._note_misfit(name, method, MissingPart(f"it has {own} without the parts that go with it"))
                else:
                    self._failures[name] = _variant(UnknownVariant(f"a variant of {method}" if method else _UNNAMED))
            if name in self._failures:
                weights.append(self._not_read(name, parts, *self._failures[name]))
        return weights

    def _not_read(self, layer: str, parts: list[Tensor], method: str, reason: str) -> Tensor:
        main = max(parts, key=lambda part: part.nominal_bytes)
        others = [part for part in parts if part is not main]
        # Any setting, and any part's name, may change what the bytes mean.
        recipe = json.dumps(
            [self._description.settings, [part.name.removeprefix(layer) for part in parts]], sort_keys=True
        )
        coded = codings.coded(main, codings.undecodable(main.shape, reason), recipe, others)
        return _standing_for(coded, f"{layer}.weight".lstrip("."), NOT_READ + method, [main, *others])


def _variant(error: UnknownVariant) -> tuple[str, str]:
    return str(error), f"it is packed by {error}, which protodump does not read"


def _method_by_names(layer: Layer) -> str | None:
    if layer.own_name == "qweight":
        return "awq" if awq.has_gemm_shapes(layer) else "gptq"
    if bitsandbytes.has_own_parts(layer):
        return "bitsandbytes"
    if layer.main.dtype == "uint32" and layer.has("scales"):
        return "mlx"
    if layer.main.dtype == "uint8" and layer.has(layer.own_name.removesuffix("_blocks") + "_scales"):
        return "mxfp4"
    if fp8.is_fp8(layer.main) and fp8.scale_name(layer) and not layer.has("weight_zero_point"):
        return "fp8"
    return "compressed-tensors" if layer.has("weight_scale") else None


def _standing_for(coded: Tensor, name: str, dtype: str, parts: list[Tensor]) -> Tensor:
    remainder = {f"{part.name} {key}": value for part in parts for key, value in part.remainder.items()}
    return replace(coded, name=name, dtype=dtype, remainder=remainder, is_shared=parts[0].is_shared, parts=tuple(parts))
