"""`--adapter`: was it merged right? The merges are peft's own, or are worked out here."""

import json
import sys
import zipfile
from pathlib import Path

import gguf as gguf_library
import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16
from safetensors.numpy import save_file

import protodump
from benchmarks.inputs import ROOT
from tests.support.building import model, node, noise, value
from tests.support.mock_hub import running_hub
from tests.support.running import BEFORE, PROGRAM, cli, refusal, run, strict_json
from tests.support.schemas import SCHEMAS
from tests.support.weight_files import gguf, pytorch, with_header

ARCHIVE = zipfile.ZipFile(ROOT / "fixtures/adapters.zip")
CASES = sorted({name.partition("/")[0] for name in ARCHIVE.namelist() if "/lora/" in name})
WRONG = {
    "llama-twice": "applied twice",
    "llama-dora_twice": "applied twice",
    "llama-half": "applied at 0.5 of its scale",
}
WIDTH, RANK = 256, 4
MODULES = [f"model.layers.{layer}.self_attn.{role}" for layer in range(2) for role in ("q_proj", "v_proj")]


@pytest.fixture(scope="module")
def by_peft(tmp_path_factory):
    ARCHIVE.extractall(folder := tmp_path_factory.mktemp("adapters"))
    return folder


def summary(old, new, adapter="lora", **options):
    report = protodump.diff(old, new, adapter=adapter, **options).to_dict()
    SCHEMAS["report"].validate(report)
    return report["summary"]


@pytest.mark.parametrize("case", CASES)
def test_what_peft_merged(by_peft, case):
    base, adapter = by_peft / case.partition("-")[0], by_peft / case / "lora"
    said = summary(base, by_peft / case / "merged", adapter)
    if case in WRONG:
        assert said == f"Different: weights. The adapter was {WRONG[case]}."
    else:
        assert said.startswith(("Same", "Allowed")) and "The adapter was merged right" in said
    said = summary(base, base, adapter)
    assert said.startswith("Different") and "The adapter was not applied" in said


def write(folder, tensors, **config):
    Path(folder).mkdir(exist_ok=True)
    stem = "adapter_" if "peft_type" in config else ""
    Path(folder, f"{stem}config.json").write_text(json.dumps(config))
    save_file(tensors, f"{folder}/{stem}model.safetensors")
    return folder


class Tuning:
    """A base and an adapter on disk. The update is `size` times as large as the weights."""

    def __init__(self, size=0.05, dtype=np.float32, **settings):
        self.base = {f"{name}.weight": noise(WIDTH, WIDTH, seed=at).astype(dtype) for at, name in enumerate(MODULES)}
        self.factors, self.updates = {}, {}
        for at, name in enumerate(MODULES):
            down, up = noise(RANK, WIDTH, seed=10 + at), np.float32(size / 4) * noise(WIDTH, RANK, seed=20 + at)
            self.factors |= {
                f"base_model.model.{name}.lora_{part}.weight": own for part, own in (("A", down), ("B", up))
            }
            self.updates[f"{name}.weight"] = 2 * up @ down
        self.settings = {"peft_type": "LORA", "r": RANK, "lora_alpha": 2 * RANK} | settings
        write("base", self.base)
        write("lora", self.factors, **self.settings)

    def merged(self, share=lambda name: 1, dtype=np.float32):
        loaded = {name: weight.astype(dtype).astype("f4") for name, weight in self.base.items()}
        return {name: (weight + share(name) * self.updates[name]).astype(dtype) for name, weight in loaded.items()}


SHARES = {
    "merged right, into 4 weights": lambda name: 1,
    "not applied": lambda name: 0,
    "applied twice": lambda name: 2,
    "applied at 0.5 of its scale": lambda name: 0.5,
    "applied at 4 times its scale": lambda name: 4,
    "applied at -1 of its scale": lambda name: -1,
    "not applied to v_proj": lambda name: int("v_proj" not in name),
    "applied twice to model.layers.1.self_attn.q_proj": lambda name: 1 + ("1.self_attn.q" in name),
}


@pytest.mark.parametrize("words", SHARES)
@pytest.mark.parametrize(
    ("size", "base_dtype", "dtype"),
    [(0.05, "f4", "f4"), (0.002, bfloat16, bfloat16), (0.002, "f4", bfloat16), (0.002, bfloat16, "f2")],
)
def test_the_words_for_each_mistake(words, size, base_dtype, dtype):
    """The small updates are less than a step of bfloat16."""
    write("new", Tuning(size, base_dtype).merged(SHARES[words], dtype))
    said = summary("base", "new")
    assert said.endswith(f"The adapter was {words}.") and said.startswith("Different") != ("right" in words)


def quantized(tensors, kind):
    names = {
        name: name.replace("model.layers", "blk").replace("self_attn.", "attn_").replace("_proj", "")
        for name in tensors
    }
    blocks = {
        names[name]: (kind, own.shape, gguf_library.quantize(own, kind).tobytes()) for name, own in tensors.items()
    }
    Path("new.gguf").write_bytes(gguf(blocks, {"general.architecture": "qwen2"}))
    return "new.gguf"


@pytest.mark.parametrize("words", ["merged right", "not applied", "not applied to v_proj", "applied twice"])
def test_an_update_far_below_the_quantization_is_still_seen(words):
    share = next(share for key, share in SHARES.items() if key.startswith(words))
    merged = Tuning(0.005).merged(share)
    found = protodump.diff("base", quantized(merged, gguf_library.GGMLQuantizationType.Q4_0), adapter="lora")
    told = {change.explanation["how"] for change in found.changes if change.explanation}
    assert told == ({words.removesuffix(" to v_proj")} - {"merged right"})
    assert (f"The adapter was {words}." in found.to_dict()["summary"]) == (words != "merged right")


def test_an_update_that_quantization_drowns_is_not_passed():
    new = quantized(Tuning(1e-5).merged(), gguf_library.GGMLQuantizationType.Q4_0)
    found = protodump.diff("base", new, adapter="lora")
    assert found.verdict == "incomplete" and sum("by less than" in part.reason for part in found.not_compared) == 4


@pytest.mark.parametrize("words", ["merged right, into 4 weights", "not applied to v_proj", "applied twice"])
def test_an_export(words):
    merged = Tuning(0.01, bfloat16).merged(SHARES[words], bfloat16)
    steps = [node("MatMul", f"h{at} w{at}", f"h{at + 1}", name=f"/{name}/MatMul") for at, name in enumerate(MODULES)]
    weights = {f"w{at}": weight.astype("f4").T for at, weight in enumerate(merged.values())}
    onnx.save(model(steps, [value("h0", (1, WIDTH))], [value("h4", (1, WIDTH))], **weights), "new.onnx")
    said = summary("base", "new.onnx")
    assert said.endswith(f"The adapter was {words}.") and said.startswith("Allowed") == ("right" in words)


def test_another_change_is_not_taken_for_a_mistake_of_scale():
    tuning = Tuning()
    merged = tuning.merged()
    first = f"{MODULES[0]}.weight"
    merged[first] = tuning.base[first] + tuning.updates[first].T
    assert "1 of the adapter's 4 weights differs from a right merge." in summary("base", write("new", merged))
    merged = tuning.merged(dtype=bfloat16)
    merged[first][3, 5] += 0.1
    assert summary("base", write("new", merged)).startswith("Different")


def test_a_wide_bound_does_not_excuse_a_missing_adapter():
    Tuning(0.01)
    assert summary("base", "base", max_error="5%") == "Different: weights. The adapter was not applied."
    assert summary("base", "base", fail_on="interface").startswith("Allowed")
    assert "merged right" not in summary("base", "base", ignore="weights")
    assert "merged right" not in summary("base", "base", atol=1)


def test_an_adapter_that_was_never_trained():
    Tuning(0)
    done = cli("diff", "base", "base", "--adapter", "lora")
    assert done.returncode == 0 and "are all zeros, as they are before training" in done.err


def test_dora_without_its_magnitudes():
    tuning = Tuning(use_dora=True)
    magnitudes = {f"base_model.model.{name}.lora_magnitude_vector": 16 + noise(WIDTH) for name in MODULES}
    write("lora", tuning.factors | magnitudes, **tuning.settings)
    assert summary("base", write("new", tuning.merged())).endswith("applied without its DoRA magnitudes.")


def test_a_new_head_a_grown_table_and_a_base_without_the_prefix():
    tuning = Tuning(modules_to_save=["score", "embed_tokens"])
    saved = {"score.weight": noise(2, WIDTH), "model.embed_tokens.weight": noise(12, WIDTH)}
    write("lora", tuning.factors | {f"base_model.model.{name}": own for name, own in saved.items()}, **tuning.settings)
    bare = {name.removeprefix("model."): own for name, own in tuning.base.items()}
    write("base", bare | {"embed_tokens.weight": noise(10, WIDTH, seed=1)})
    narrow = {name: own.astype(bfloat16) for name, own in saved.items()}
    said = summary("base", write("new", tuning.merged(dtype=bfloat16) | narrow))
    assert said.startswith("Allowed") and said.endswith("merged right, into 6 weights.")


@pytest.mark.parametrize(
    ("settings", "edit", "cause"),
    [
        ({"peft_type": "IA3"}, {}, "is of the kind IA3"),
        ({"init_lora_weights": "pissa"}, {}, "was started with pissa"),
        ({"target_parameters": ["experts"]}, {}, "uses target_parameters"),
        ({"use_something_new": True}, {}, "uses use_something_new"),
        ({"use_dora": True}, {}, "disagrees with its use_dora"),
        ({"r": 8}, {}, "the rank 8, and its factors are"),
        ({"lora_alpha": "16"}, {}, "no usable number"),
        ({"alpha_pattern": {"(": 1}}, {}, "no regular expression"),
        ({"alpha_pattern": {"(.*)*x": 1}}, {}, "could take too long to match"),
        ({}, {"k_proj.lora_A.weight": noise(RANK, 8)}, "lacks lora_B for k_proj"),
        ({}, {"k_proj.lora_E": noise(RANK, 1)}, "k_proj.lora_E, which is no part"),
        (
            {},
            {"k.lora_A.weight": noise(RANK, 8), "k.lora_B.weight": noise(8, RANK)},
            "does not fit base: that has no k.",
        ),
        ({}, {f"base_model.model.{MODULES[0]}.lora_A.weight": noise(RANK, 8)}, "the adapter's update for it [256,8]"),
    ],
)
def test_an_adapter_that_cannot_be_applied(settings, edit, cause):
    tuning = Tuning(**settings)
    write("lora", tuning.factors | edit, **tuning.settings)
    with pytest.raises(protodump.ProtodumpError) as raised:
        protodump.diff("base", "base", adapter="lora")
    assert cause in str(raised.value)


def test_the_wrong_thing_in_the_wrong_place():
    Tuning()
    assert "has no adapter_config.json" in refusal("diff", "base", "base", "--adapter", "base")
    assert "give the checkpoint" in refusal("diff", BEFORE, "base", "--adapter", "lora")
    assert "is an input" in refusal("diff", "base", "base", "--adapter", "lora", "-o", "lora/adapter_config.json")
    assert "adapter is empty" in refusal("diff", "base", "base", "--adapter", "")
    assert "cannot be run with --adapter" in refusal("diff", "base", "base", "--adapter", "lora", "--run")


def test_an_adapter_as_people_keep_it():
    """A byte order mark, PyTorch's format, the adapter's name in its keys, and a file for the folder."""
    tuning = Tuning()
    write("new", tuning.merged())
    Path("lora/adapter_config.json").write_text(json.dumps(tuning.settings), "utf-8-sig")
    Path("lora/adapter_model.safetensors").unlink()
    named = {name.replace(".weight", ".default.weight"): own for name, own in tuning.factors.items()}
    Path("lora/adapter_model.bin").write_bytes(pytorch(named))
    for adapter in ("lora", "lora/adapter_model.bin", Path("lora/adapter_config.json")):
        assert "merged right" in summary("base", "new", adapter)


def test_in_the_policy_file_and_in_git(repo):
    tuning = Tuning()
    assert run("git", "add", "-A").returncode == run("git", "commit", "-qm", "Base").returncode == 0
    write("base", tuning.merged())
    assert cli("git", "diff").returncode == 1
    done = cli("git", "diff", "--adapter", "lora", "--format", "json")
    assert done.returncode == 0 and "merged right" in strict_json(done.out)["models"][0]["summary"]
    Path("protodump.toml").write_text('[[overrides]]\npath = "base"\nadapter = "lora"\n')
    done = cli("diff", "HEAD:base", "../base", cwd="lora")
    assert done.returncode == 0 and "merged right" in done.out


def test_only_an_address_that_was_typed_is_fetched(repo, tmp_path):
    write("new", Tuning().merged())
    with running_hub() as hub:
        hub.publish("org/lora", {path.name: path.read_bytes() for path in Path("lora").iterdir()})
        env = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": "", "no_proxy": "127.0.0.1"}
        Path("p.toml").write_text('adapter = "hf://org/lora"\n')
        assert "never fetches" in refusal("diff", "base", "new", "--config", "p.toml", env=env)
        assert run("git", "add", "-A").returncode == run("git", "commit", "-qm", "Base").returncode == 0
        write("base", Tuning().merged())
        assert run("git", "add", "-A").returncode == 0
        hook = ["git", "diff", "--pre-commit", "--adapter", "hf://org/lora", "base/model.safetensors"]
        assert "never fetches" in refusal(*hook, env=env)
        assert not hub.requests
        assert "merged right" in cli("diff", "HEAD:base", "new", "--adapter", "hf://org/lora", env=env).out


def test_a_weight_is_never_held_whole():
    """It would take 256 MB as float32."""
    side, name = 8192, "layers.0.q_proj"
    header = {f"{name}.weight": {"dtype": "BF16", "shape": [side, side], "data_offsets": [0, 2 * side * side]}}
    with open("base.safetensors", "wb") as file:
        file.truncate(file.write(with_header(header)) + 2 * side * side)
    factors = {f"{name}.lora_A.weight": noise(8, side), f"{name}.lora_B.weight": noise(side, 8)}
    write("lora", factors, peft_type="LORA")
    script = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    done = run(sys.executable, "-c", script, PROGRAM, "diff", *["base.safetensors"] * 2, "--adapter", "lora")
    assert "not applied" in done.out and int(done.out.split()[-1]) < 200_000


@pytest.mark.parametrize(("base_dtype", "saved_as"), [(bfloat16, bfloat16), ("f4", bfloat16), (bfloat16, "f4")])
def test_without_the_adapter_a_rounded_merge_is_of_low_rank(base_dtype, saved_as):
    merged = Tuning(0.005, base_dtype).merged(dtype=bfloat16)
    changes = protodump.diff("base", write("new", {name: own.astype(saved_as) for name, own in merged.items()})).changes
    assert [change.explanation for change in changes] == [{"cause": "low rank", "rank": RANK}] * 4


@pytest.mark.parametrize("kind", ["noise", "noise below the first rows", "fading"])
def test_a_small_change_of_full_rank_is_not(kind):
    old, update = noise(512, 512).astype(bfloat16), 0.01 * noise(512, 512, seed=1)
    if kind == "noise below the first rows":
        update[:200] = 0.01 * noise(200, 2) @ noise(2, 512)
    if kind == "fading":
        update = update / np.arange(1, 513) ** 0.3 @ noise(512, 512, seed=2) / 4
    new = (old.astype("f4") + update).astype(bfloat16)
    (change,) = protodump.diff(write("a", {"w": old}), write("b", {"w": new})).changes
    assert change.explanation is None
