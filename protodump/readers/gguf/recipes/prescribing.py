"""Choose the recipe for a GGUF file, and follow it from a source. Importing this module imports NumPy."""

from collections.abc import Sequence
from typing import Any

from protodump.analysis.configs.implied import ModelConfig
from protodump.analysis.graph.weight import Weight
from protodump.analysis.weights.prescription import Prescription, SettingPair, SourceWeight
from protodump.base.errors import Unreadable
from protodump.model.graph import Model
from protodump.readers.gguf.recipes import names
from protodump.readers.gguf.recipes.placing import EMBEDDINGS, Placing
from protodump.readers.gguf.recipes.rope import ROPE_TENSORS
from protodump.readers.gguf.recipes.settings import enter_config, enter_params
from protodump.readers.gguf.recipes.sheet import Sheet
from protodump.readers.gguf.recipes.table import JOINS, RECIPES
from protodump.readers.gguf.recipes.tokenizers import TokenizerPair

_ARCHITECTURE = "general.architecture"
_BY_MODEL_TYPE = {model_type: name for name, recipe in RECIPES.items() for model_type in recipe.model_types.split()}


def prescribe(source: Model, sources: Sequence[SourceWeight], file: Model, weights: Sequence[Weight]) -> Prescription:
    architecture, config = file.remainder.get(_ARCHITECTURE), _config_of(source)
    model_type = str(config.get("model_type", ""))
    if reason := _why_no_recipe(file, architecture, model_type):
        return Prescription(unknown=reason)
    assert isinstance(architecture, str)
    if model_type and _BY_MODEL_TYPE[model_type] != architecture:
        pair = SettingPair("architecture", "model_type", model_type, _ARCHITECTURE, architecture)
        return Prescription(settings=[pair], unknown="the two are of different architectures")

    prefix = f"{architecture}."
    own = {key.removeprefix(prefix): value for key, value in file.remainder.items() if key.startswith(prefix)}
    found = Prescription()
    sizes = own | _add_settings(found, architecture, source, file, own)
    sizes.setdefault("attention.head_count_kv", sizes.get("attention.head_count"))
    placing = Placing(found, architecture, sizes, weights, _tokens_in_use(source, file))
    placing.place(sources)
    found.placed.update(weight for weight in weights if weight.name in ROPE_TENSORS)
    if name := _sign_of_variant(architecture, placing, sources, weights):
        return Prescription(unknown=f"the recipe for {architecture} does not know {name}")
    _add_tokenizers(found, source, config, file)
    return found


def _config_of(source: Model) -> ModelConfig:
    """That of the language model, if it has other parts too."""
    config = source.config
    text = config.get("text_config")
    if not isinstance(text, dict):
        return config
    token_ids = {key: value for key, value in config.items() if key.endswith("_token_id") and value is not None}
    return {"model_type": f"{config.get('model_type')}_text"} | text | token_ids


def _why_no_recipe(file: Model, architecture: Any, model_type: str) -> str:
    if not isinstance(architecture, str):
        return f"{file.label} has no {_ARCHITECTURE}, which would say how it was converted"
    if architecture not in RECIPES:
        return f"there is no recipe for the architecture {architecture!r}"
    if model_type and model_type not in _BY_MODEL_TYPE:
        return f"there is no recipe from the model type {model_type!r} to {architecture}"
    return ""


def _add_settings(
    found: Prescription, architecture: str, source: Model, file: Model, own: dict[str, Any]
) -> dict[str, Any]:
    """Returns the source's values, by the file's keys."""
    config, params = _config_of(source), source.remainder.get("params")
    try:
        if "model_type" in config:
            sheet = Sheet(architecture, config, own)
            enter_config(sheet, source, {tensor.name: tensor for tensor in file.variables})
            reason = "the recipe does not know this key, which may change what the file computes"
            found.unseen_settings = dict.fromkeys(sheet.unknown_keys(), reason)
        elif isinstance(params, dict) and "n_heads" in params:
            enter_params(sheet := Sheet(architecture, params, own))
        else:
            return {}
    except (ValueError, Unreadable) as error:
        found.unseen_settings = {"the settings": str(error)}
    except (TypeError, LookupError, AttributeError, ArithmeticError):
        found.unseen_settings = {"the settings": "one of them is missing, or has the wrong type"}
    found.settings = sheet.pairs
    return sheet.wanted


def _tokens_in_use(source: Model, file: Model) -> int | None:
    """Gemma 3's smallest model has a token for pictures, and no row for it."""
    for model in (source, file):
        if (tokenizer := model.tokenizers.get("")) and tokenizer.tokens:
            return 1 + max((at for at, token in tokenizer.tokens.items() if token != "<image_soft_token>"), default=0)
    return None


def _add_tokenizers(found: Prescription, source: Model, config: ModelConfig, file: Model) -> None:
    tokenizer, own = source.tokenizers.get(""), file.tokenizers.get("")
    if tokenizer is None or not (tokenizer.tokens or tokenizer.unread):
        return
    if tokenizer.unread or own is None or not own.tokens:
        found.tokenizers = tokenizer, None
        return
    shapes = [tensor.shape for tensor in file.variables if tensor.name == str(EMBEDDINGS) and tensor.shape]
    pair = TokenizerPair(tokenizer, config, file, shapes[0][0] if shapes else len(own.tokens))
    found.tokenizers, found.unseen_of_tokenizer = (pair.wanted, pair.held), pair.unseen


def _sign_of_variant(
    architecture: str, placing: Placing, sources: Sequence[SourceWeight], weights: Sequence[Weight]
) -> str:
    """The name of a weight which the recipe does not know, where the other side has one left that it may stand for."""
    found = placing.found
    known = {rule.target for rules in RECIPES[architecture].rules.values() for rule in rules} | JOINS.keys()
    left = [weight.name for weight in weights if weight not in found.placed]
    if left and placing.without_rule:
        return placing.without_rule[0].name
    is_source_left = any(source.weight not in found.placed and source.weight not in found.excused for source in sources)
    strange = (name for name in left if names.target_stem(name) not in known)
    # A scale changes what its weight means.
    return next((name for name in strange if is_source_left or name.endswith("scale")), "")
