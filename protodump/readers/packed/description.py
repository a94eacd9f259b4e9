"""Find what a quantizer wrote of its work, in config.json or in a file of its own."""

import contextlib
from typing import Any, NamedTuple

from protodump.base.errors import Malformed, Unreadable
from protodump.model.packing import CONFIG_FILES, CONFIG_KEYS
from protodump.readers import data_files
from protodump.readers.model_folders import layout
from protodump.readers.packed.layer import Settings
from protodump.sources.source import Source

_LONGEST_NAME = 60
# Early files name no method.
_METHOD_BY_KEY = {
    "load_in_4bit": "bitsandbytes",
    "load_in_8bit": "bitsandbytes",
    "w_bit": "awq",
    "desc_act": "gptq",
    "damp_percent": "gptq",
    "config_groups": "compressed-tensors",
    "quant_algo": "modelopt",
    "producer": "modelopt",
}
# auto-round writes the layouts of others.
_AUTO_ROUND: dict[str, tuple[str, Settings]] = {
    "auto_round": ("gptq", {"checkpoint_format": "gptq_v2"}),
    "auto_round:gptqmodel": ("gptq", {"checkpoint_format": "gptq_v2"}),
    "auto_round:auto_gptq": ("gptq", {"checkpoint_format": "gptq"}),
    "auto_round:gptq": ("gptq", {"checkpoint_format": "gptq"}),
    "auto_round:auto_awq": ("awq", {"version": "gemm"}),
    "auto_round:awq": ("awq", {"version": "gemm"}),
}


class Description(NamedTuple):
    method: str  # empty if nothing names one
    settings: Settings
    model_type: str = ""


def description_of(source: Source) -> Description:
    """A file that is named alone is described by its folder only if it is that folder's weights."""
    try:
        names = source.folder.files()
    except Unreadable:
        names = []
    if source.blob is not None and not layout.is_of_main_weights(source.name, names):
        return Description("", {})
    config, model_type = _data(source, names, "config.json"), ""
    found = []
    for holder in (config, config.get("text_config")):
        if isinstance(holder, dict):
            found += [holder.get(key) for key in CONFIG_KEYS]
            model_type = model_type or str(holder.get("model_type", ""))
    found += [_data(source, names, name) for name in CONFIG_FILES]
    # MLX goes by this key, and leaves the other as the source had it.
    if isinstance(own := config.get("quantization"), dict) and "bits" in own:
        return Description("mlx", own, model_type)
    described: list[Settings] = [settings for settings in found if isinstance(settings, dict) and settings]
    if not described:
        return Description("", {}, model_type)
    method, settings = _method_of(described[0]), described[0]
    if method.replace("_", "-").endswith("auto-round"):
        method, settings = _as_auto_round_wrote(settings)
    return Description(method[:_LONGEST_NAME], settings, model_type)


def _data(source: Source, names: list[str], name: str) -> dict[str, Any]:
    # One that is damaged is reported with the folder's other files.
    with contextlib.suppress(Malformed, Unreadable):
        if name in names:
            return data_files.json_object(source.folder.side_file(name))
    return {}


def _method_of(settings: Settings) -> str:
    if named := settings.get("quant_method"):
        return str(named).strip().lower().replace("compressed_tensors", "compressed-tensors")
    return next((method for key, method in _METHOD_BY_KEY.items() if key in settings), "")


def _as_auto_round_wrote(settings: Settings) -> tuple[str, Settings]:
    packing = str(settings.get("packing_format") or settings.get("backend") or "auto_round:auto_gptq")
    if packing not in _AUTO_ROUND or not str(settings.get("data_type", "int")).startswith("int"):
        return f"auto-round as {settings.get('data_type', packing)}", settings
    method, implied = _AUTO_ROUND[packing]
    return method, {**settings, **implied}
