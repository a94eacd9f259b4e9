"""Every recipe, and a run of each architecture, against llama.cpp's own converter."""

import importlib.util
import sys

import pytest

import protodump
from protodump.readers.gguf.recipes.table import RECIPES
from tests.support import real_conversions
from tests.support.language_models import TEXT
from tests.support.running import missing, need, run

# llama.cpp takes these only with the sizes and the special tokens of real ones, and BERT predicts no tokens.
NOT_RUN = {"bert", "phi3", "qwen3next", "qwen35", "qwen35moe"}


@pytest.mark.external
def test_what_the_converter_makes_passes(tmp_path, llama_cpp):
    converter = need("convert_hf_to_gguf.py")
    if not all(map(importlib.util.find_spec, ("transformers", "sentencepiece"))):
        missing("the converter needs transformers and sentencepiece")
    done = run(sys.executable, "-P", real_conversions.__file__, converter, tmp_path)
    assert done.returncode == 0, done.err[-2000:]

    (tmp_path / "text.txt").write_text(TEXT)
    for name in real_conversions.MODELS.keys() - NOT_RUN:
        # transformers and llama.cpp do differ on the normalizers of these toy tokenizers.
        options = {"fail_on": "outputs", "ignore": "tokenizer", "text": tmp_path / "text.txt"}
        found = protodump.diff(tmp_path / name, tmp_path / f"{name}.gguf", **options)
        assert found.verdict == "allowed", str(found)

    architectures = set()
    for name in real_conversions.MODELS:
        file = protodump.load(tmp_path / f"{name}.gguf")
        architectures.add(file.remainder["general.architecture"])
        found = protodump.diff(tmp_path / name, file, max_error="rounding")
        assert found.verdict == "allowed", str(found)
        assert found.to_dict()["across"]["checked"] == ["weights", "settings", "tokenizer"]
    assert architectures == set(RECIPES)
