"""A transformers folder is run by that library's classes, and never by its own code."""

import importlib
import json
from pathlib import Path

import pytest

import protodump
from tests.support.language_models import export_with_cache
from tests.support.running import missing


@pytest.fixture
def transformers(torch):
    try:
        return importlib.import_module("transformers")
    except ImportError:
        missing("transformers is not installed")


def bert(transformers, torch, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    config = transformers.BertConfig(
        vocab_size=60, max_position_embeddings=40, initializer_range=0.3, **sizes, **settings
    )
    module = transformers.BertModel(config).eval()
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += torch.randn_like(parameter) / 10
    return module


def exported(torch, module):
    from tests.support.export_modules import export

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.bert = module

        def forward(self, ids, mask):
            return self.bert(input_ids=ids, attention_mask=mask).last_hidden_state

    module.set_attn_implementation("eager")
    ids = torch.arange(12).reshape(2, 6)
    names = "input_ids", "attention_mask"
    return export(Encoder().eval(), sample=(ids, (ids < 10).long()), names=names, output_names=["last_hidden_state"])


def test_a_folder_needs_no_samples(transformers, torch):
    bert(transformers, torch).save_pretrained("folder")
    result = protodump.diff("folder", exported(torch, bert(transformers, torch)), run=True)
    assert result.exit_code == 0 and result.to_dict()["run"]["left_out"] == ["pooler_output"], str(result)
    bert(transformers, torch, hidden_act="relu").save_pretrained("other")
    for new in ("model.onnx", "folder"):
        causes = protodump.diff("other", new, fail_on="outputs").to_dict()["run"]["causes"]
        assert causes[0]["layer"].endswith(".intermediate.intermediate_act_fn")
        assert causes[0]["source"]["file"].startswith("transformers")


def test_a_folders_code_is_never_run(transformers, torch):
    for name in ("old", "new"):
        bert(transformers, torch).save_pretrained(name)
    Path("new/own.py").write_text("open('ran', 'w')")
    config = json.loads(Path("new/config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    Path("new/config.json").write_text(json.dumps(config))
    assert protodump.diff("old", "new", fail_on="outputs").exit_code == 0
    Path("new/config.json").write_text(json.dumps(config | {"model_type": "own"}))
    result = protodump.diff("old", "new", fail_on="outputs")
    assert result.verdict == "incomplete" and "own code is never run" in result.report(width=300)
    assert not Path("ran").exists()


def test_a_decoder_with_a_cache(transformers, torch):
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(vocab_size=60, initializer_range=0.3, attn_implementation="eager", **sizes)
    module = transformers.LlamaForCausalLM(config).eval()
    module.save_pretrained("folder")

    export_with_cache(module, "model.onnx")
    found = protodump.diff("folder", "model.onnx", fail_on="outputs").to_dict()["run"]
    assert (found["verdict"], len(found["outputs"])) == ("agree", 2), found
    assert "an empty cache" in [trial["summary"] for trial in found["trials"]]
