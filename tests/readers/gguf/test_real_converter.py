"""Every recipe against llama.cpp's own converter."""

import importlib.util
import sys

import pytest

import protodump
from protodump.readers.gguf.recipes.table import RECIPES
from tests.support import real_conversions
from tests.support.running import missing, need, run


@pytest.mark.external
def test_what_the_converter_makes_passes(tmp_path):
    converter = need("convert_hf_to_gguf.py")
    if not all(map(importlib.util.find_spec, ("transformers", "sentencepiece"))):
        missing("the converter needs transformers and sentencepiece")
    done = run(sys.executable, "-P", real_conversions.__file__, converter, tmp_path)
    assert done.returncode == 0, done.err[-2000:]

    architectures = set()
    for name in real_conversions.MODELS:
        file = protodump.load(tmp_path / f"{name}.gguf")
        architectures.add(file.remainder["general.architecture"])
        found = protodump.diff(tmp_path / name, file, max_error="rounding")
        assert found.verdict == "allowed", str(found)
        assert found.to_dict()["across"]["checked"] == ["weights", "settings", "tokenizer"]
    assert architectures == set(RECIPES)
