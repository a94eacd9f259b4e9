"""The norms that we take to scale by one plus their weight are those that do so in transformers."""

import pytest

from protodump.analysis.weights.neighbours import norm_shifts
from protodump.analysis.weights.norm_kinds import SHIFTING_MODELS, is_shifted

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

PARTS_OF_OTHERS = {"step3p5", "t5gemma2_text"}  # no model is made from these alone
OTHERS = ["llama", "qwen3", "gemma3n_text"]


def scales_by_one_more(norm):
    """With a weight of zeros, any other norm gives zeros."""
    norm = norm.to_empty(device="cpu").float()
    for parameter in norm.parameters():
        torch.nn.init.zeros_(parameter)
    values = torch.arange(float(norm.weight.numel())).reshape(1, *norm.weight.shape)
    is_gated = "Gated" in type(norm).__name__
    return bool((norm(values, values) if is_gated else norm(values)).any())


@pytest.mark.parametrize("model_type", [name for name in (*SHIFTING_MODELS, *OTHERS) if name not in PARTS_OF_OTHERS])
def test_each_norm_is_of_the_kind_that_its_code_shows(model_type):
    if model_type not in transformers.CONFIG_MAPPING:
        pytest.skip("this version of transformers lacks the model")
    config = transformers.AutoConfig.for_model(model_type)
    if model_type == "nemotron":
        config.num_key_value_heads = config.num_attention_heads
    with torch.device("meta"):
        model = transformers.AutoModel.from_config(config)
    norms = {
        name: module
        for name, module in model.named_modules()
        if "norm" in name.rpartition(".")[2] and getattr(module, "weight", None) is not None
    }
    assert norms
    text_config = config.to_dict().get("text_config") or config.to_dict()
    for name, norm in norms.items():
        expected = scales_by_one_more(norm)
        assert is_shifted(model_type, name.split(".")) == expected, name
        assert norm_shifts(text_config, f"{name}.weight") == (float(expected),), name
