"""Where real models come from: the reference corpus beside the checkout, and the Hugging Face hub."""

import csv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"

_VOICE = "en/en_US/{0}/medium/en_US-{0}-medium.onnx"
HUB_MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "minilm-source": ("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"),
    "distilbert": ("distilbert/distilbert-base-uncased", "model.safetensors"),
    "distilbert-sst2": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "model.safetensors"),
    "distilgpt2": ("distilbert/distilgpt2", "model.safetensors"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"),
    "ljspeech": ("rhasspy/piper-voices", _VOICE.format("ljspeech")),
    "john": ("rhasspy/piper-voices", _VOICE.format("john")),
}


def table(name):
    """The rows of one of the corpus's tables; none without the corpus."""
    if not (SHARED / name).exists():
        return []
    with open(SHARED / name, encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def hub_model(name):
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(*HUB_MODELS[name])
    return Path(cached if isinstance(cached, str) else hf_hub_download(*HUB_MODELS[name]))


def hub_model_folder(name):
    """With its configuration and its tokenizer."""
    from huggingface_hub import snapshot_download

    repository, weights = HUB_MODELS[name]
    return Path(snapshot_download(repository, allow_patterns=["*.json", weights]))
