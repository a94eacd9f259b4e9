"""Every file of a model's folder counts, and a library's respelling is no change."""

import hashlib
import json
import os
import shutil

import numpy as np
import pytest

import protodump
from benchmarks.inputs import ROOT
from tests.support import weight_files
from tests.support.folder_files import FILES, TOKENS, WEIGHTS, tokenizer_json, traded, write_folder
from tests.support.running import AFTER, BEFORE, cli, refusal, run

NEW_TOKENIZER = tokenizer_json(traded(TOKENS, "a", "b"))
LLAMA = FILES["config.json"]


def pair(tmp_path, edit, base=None):
    return write_folder(tmp_path / "old", FILES, base or {}), write_folder(tmp_path / "new", FILES, base or {}, edit)


def reported(*command):
    """The exit code, and each change as its model, category and field."""
    at = command.index("diff") + 1
    done = cli(*command[:at], "--format", "json", *command[at:])
    report = json.loads(done.out)
    models = report.get("models", [report | {"path": ""}])
    return done.returncode, {(m["path"], c["category"], c.get("field")) for m in models for c in m["changes"]}


@pytest.mark.parametrize(
    ("path", "before", "after", "category", "field"),
    [
        ("preprocessor_config.json", {"size": 224}, {"size": 256}, "other", "preprocessor_config.size"),
        ("deep/er/labels.json", {"0": "cat"}, {"0": "dog"}, "other", "deep/er/labels.0"),
        ("train.yaml", "a: {b: 1}", "a:\n  b: 2", "other", "train.yaml.a.b"),
        ("tagged.yaml", "a: !new:A 1", "a: !new:A 2", "other", "tagged.yaml"),
        ("log.json", "{}\n{}\n", "{}\n[]\n", "other", "log.json"),
        ("modeling.py", "x = 1\n", "x = 2\n", "other", "modeling.py"),
        ("labels.txt", "cat\n", None, "other", "labels.txt"),
        ("table", None, b"\1\2\3", "other", "table"),
        ("README.md", "a", "b", "metadata", "README.md"),
        (".gitattributes", "a", "b", "metadata", ".gitattributes"),
        ("trainer_state.json", {"step": 1}, {"step": 2}, "metadata", "trainer_state.json"),
        ("runs/a/events.out.tfevents.1", b"\1", b"\2", "metadata", "runs/a/events.out.tfevents.1"),
        ("events.out.tfevents.1", b"\1", b"\2", "metadata", "events.out.tfevents.1"),
    ],
)
def test_every_file_counts(tmp_path, path, before, after, category, field):
    old, new = pair(tmp_path, {path: after}, {path: before})
    for side in (old, protodump.dump(old, "json").encode()):
        assert [(change.category, change.field) for change in protodump.diff(side, new).changes] == [(category, field)]


def test_data_is_compared_as_data_and_a_tool_s_files_not_at_all(tmp_path):
    base = {"a.yaml": "x: 1\ny: [2]", "b.json": '{"x": 1, "y": 2}'}
    edit = {"a.yaml": "# So\ny:\n- 2\nx: 1\n", "b.json": '{"y":2,"x":1}', ".cache/huggingface/a.lock": "1"}
    assert protodump.diff(*pair(tmp_path, edit, base)).changes == []


def test_yaml_that_stands_for_far_more_than_it_holds_is_only_bytes(tmp_path):
    bomb = "a0: &a0 [1, 1]\n" + "".join(f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}]\n" for at in range(60))
    assert protodump.diff(*pair(tmp_path, {"a.yaml": bomb + "b: 1"}, {"a.yaml": bomb})).verdict == "different"


NO_WEIGHTS = {"model.safetensors": None}
LAYOUTS = {
    "weights": {},
    "with an export": {"onnx/model.onnx": BEFORE.read_bytes()},
    "with a second module": {"2_Dense/config.json": {}, "2_Dense/model.safetensors": FILES["model.safetensors"]},
    "ONNX": NO_WEIGHTS | {"model.onnx": BEFORE.read_bytes()},
    "ONNX below": NO_WEIGHTS | {"onnx/model.onnx": BEFORE.read_bytes()},
    "ONNX with no configuration": NO_WEIGHTS | {"config.json": None, "model.onnx": BEFORE.read_bytes()},
    "a tokenizer alone": NO_WEIGHTS | {"config.json": None},
    "a pipeline": NO_WEIGHTS
    | {"config.json": None, "model_index.json": {}, "unet/config.json": {}}
    | {"unet/diffusion_pytorch_model.fp16.safetensors": FILES["model.safetensors"]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_changed_tokenizer_fails_in_every_layout_and_in_git(repo, tmp_path, layout):
    folder = write_folder(repo / "models/m", FILES, LAYOUTS[layout])
    shutil.copytree(folder, tmp_path / "before")
    run("git", "add", "-A"), run("git", "commit", "-qm", "Add")
    assert reported("diff", tmp_path / "before", folder) == (0, set())
    write_folder(folder, {"tokenizer.json": NEW_TOKENIZER})
    code, changes = reported("diff", tmp_path / "before", folder)
    assert (code, [change[1:] for change in changes]) == (1, [("tokenizer", "tokenizer.tokens")])
    run("git", "commit", "-qam", "Trade")
    write_folder(folder, {"untracked.py": "x"})
    for arguments in (["HEAD~"], ["HEAD~", "HEAD"], ["HEAD~", "--", "models/m/tokenizer.json"]):
        assert reported("git", "diff", *arguments) == (1, {("models/m", "tokenizer", "tokenizer.tokens")})


def test_any_file_of_a_folder_shows_in_git(repo):
    folder = write_folder(repo / "m", FILES, {"labels.txt": "a", "modeling.py": "a", "extra.json": [1]})
    run("git", "add", "-A"), run("git", "commit", "-qm", "Add")
    for path, field in (("labels.txt", "labels.txt"), ("modeling.py", "modeling.py"), ("extra.json", "extra")):
        write_folder(folder, {path: [2]})
        assert reported("git", "diff") == (1, {("m", "other", field)})
        run("git", "commit", "-qam", "Edit")


def test_a_project_s_own_files_are_no_part_of_the_model_beside_them(repo):
    write_folder(repo, {"model.onnx": BEFORE.read_bytes(), "tokenizer.json": NEW_TOKENIZER, "main.py": "a"})
    run("git", "add", "-A"), run("git", "commit", "-qm", "Add")
    write_folder(repo, {"main.py": "b"})
    assert reported("git", "diff") == (0, set())


def test_the_parts_of_a_pipeline_go_with_it(tmp_path):
    parts = {"scheduler/scheduler_config.json": {"steps": 1}, "tokenizer_2/tokenizer.json": tokenizer_json()}
    edit = {"scheduler/scheduler_config.json": {"steps": 2}, "tokenizer_2/tokenizer.json": NEW_TOKENIZER}
    old, new = pair(tmp_path, edit | {"unet/config.json": {"a": 1}}, LAYOUTS["a pipeline"] | parts)
    assert reported("diff", old, new)[1] == {
        (".", "other", "scheduler/scheduler_config.steps"),
        (".", "tokenizer", "tokenizer_2/tokenizer.tokens"),
        ("unet", "other", "config.a"),
    }


def test_a_model_inside_is_reported_once_and_a_snapshot_has_its_bytes(tmp_path):
    import onnx

    old, new = pair(tmp_path, {}, {"labels.txt": "a"})
    for folder, source in ((old, BEFORE), (new, AFTER)):
        (folder / "onnx").mkdir()
        options = {"save_as_external_data": True, "location": "w", "size_threshold": 0}
        onnx.save(onnx.load(source), folder / "onnx/model.onnx", **options)
    assert {path for path, _, _ in reported("diff", old, new)[1]} == {"onnx/model.onnx"}
    assert "onnx/model.onnx" in protodump.diff(protodump.dump(old, "json").encode(), new).report()
    write_folder(tmp_path, {"stored/new.snapshot.json": protodump.dump(new, "json")})
    shutil.copytree(new, tmp_path / "models/new")
    assert protodump.diff(tmp_path / "stored", tmp_path / "models").models["new"].verdict == "same"


def test_lost_weights_are_removed_tensors(tmp_path):
    code, changes = reported("diff", *pair(tmp_path, NO_WEIGHTS))
    assert code == 1 and {category for _, category, _ in changes} == {"interface"}
    assert "holds no model" in refusal("check", tmp_path / "new")


def test_folders_with_weights_in_two_formats_have_the_rest_compared(tmp_path):
    pickled = NO_WEIGHTS | {"pytorch_model.bin": weight_files.pytorch(WEIGHTS)}
    assert protodump.diff(*pair(tmp_path / "1", pickled)).verdict == "allowed"
    found = protodump.diff(*pair(tmp_path / "2", pickled | {"tokenizer.json": NEW_TOKENIZER}))
    assert found.verdict == "different" and "2 tokens traded ids" in found.report()


@pytest.mark.parametrize(
    ("index", "shard"),
    [
        ("model.safetensors.index.fp16.json", "model.fp16-0000{}-of-00002.safetensors"),
        ("model.safetensors.fp16.index.json", "model-0000{}-of-00002.fp16.safetensors"),
    ],
)
def test_a_sharded_variant_is_one_model(tmp_path, index, shard):
    tensors = {"a": np.ones(2, np.float32), "b": np.zeros(2, np.float32)}
    places = {name: shard.format(at + 1) for at, name in enumerate(tensors)}
    sharded = {places[name]: weight_files.safetensors({name: tensors[name]}) for name in tensors}
    sharded[index] = {"weight_map": places}
    plain = {"model.safetensors": weight_files.safetensors(tensors)}
    assert reported("diff", *pair(tmp_path / "1", sharded | NO_WEIGHTS, plain)) == (0, set())
    edited = pair(tmp_path / "2", {"config.json": LLAMA | {"eps": 1}}, sharded | NO_WEIGHTS)
    assert reported("diff", *edited) == (1, {("", "other", "config.eps")})
    moved = {places["a"]: weight_files.safetensors({"a": tensors["b"]})}
    assert reported("diff", *pair(tmp_path / "3", moved, sharded | plain)) == (1, {(index, "weights", None)})


SCALING = {"rope_type": "linear", "factor": 2.0}
GEMMA = {"model_type": "gemma3_text", "num_hidden_layers": 2}
GEMMA_ROPE = {"full_attention": {"rope_theta": 5.0}, "sliding_attention": {"rope_theta": 7.0}}


# As an older version writes it, as transformers 5 saves that, and a real change.
@pytest.mark.parametrize(
    ("older", "saved", "changed"),
    [
        ({"torch_dtype": "float16"}, {"dtype": "float16"}, {"dtype": "bfloat16"}),
        ({}, {"dtype": "float32"}, {"dtype": "float16"}),
        ({}, {"head_dim": 16}, {"head_dim": 32}),
        ({}, {"num_key_value_heads": 4}, {"num_key_value_heads": 2}),
        ({}, {"tie_word_embeddings": False}, {"tie_word_embeddings": True}),
        ({"model_type": "bert"}, {"model_type": "bert", "tie_word_embeddings": True}, {"tie_word_embeddings": False}),
        ({"model_type": "mistral"}, {"model_type": "mistral", "sliding_window": 4096}, {"sliding_window": None}),
        (
            {"rope_theta": 500000, "rope_scaling": None},
            {"rope_parameters": {"rope_theta": 500000.0, "rope_type": "default"}},
            {"rope_parameters": {"rope_theta": 10000.0, "rope_type": "default"}},
        ),
        (
            {"rope_scaling": {"type": "linear", "factor": 2.0}},
            {"rope_parameters": SCALING | {"rope_theta": 10000.0, "type": "linear"}},
            {"rope_parameters": SCALING | {"rope_theta": 10000.0, "factor": 4.0}},
        ),
        (
            GEMMA | {"rope_theta": 5.0, "rope_local_base_freq": 7.0, "sliding_window_pattern": 2},
            GEMMA
            | {
                "rope_parameters": GEMMA_ROPE,
                "_sliding_window_pattern": 2,
                "layer_types": ["sliding_attention", "full_attention"],
            },
            {"layer_types": ["full_attention"] * 2},
        ),
        (
            {"text_config": {"model_type": "llama", "torch_dtype": "float16"}},
            {"text_config": {"model_type": "llama", "dtype": "float16", "mlp_bias": False}},
            {"text_config": {"model_type": "llama", "dtype": "float16", "mlp_bias": True}},
        ),
    ],
)
def test_respelling_is_no_change_and_a_new_value_is_one(tmp_path, older, saved, changed):
    old, same, other = (
        write_folder(tmp_path / str(at), FILES, {"config.json": LLAMA | config})
        for at, config in enumerate((older, saved, saved | changed))
    )
    assert protodump.diff(old, same).verdict == protodump.diff(same, old).verdict == "same"
    assert [change.category for change in protodump.diff(old, other).changes][:1] == ["other"]


def test_nothing_is_implied_for_an_unknown_type_of_model(tmp_path):
    config = LLAMA | {"model_type": "novel"}
    sides = pair(tmp_path, {"config.json": config | {"head_dim": 16}}, {"config.json": config})
    assert protodump.diff(*sides).verdict == "different"


def test_settings_for_generating_may_move_to_their_own_file(tmp_path):
    base = {"config.json": LLAMA | {"num_beams": 4}}
    for beams, verdict in ((4, "same"), (2, "different")):
        edit = {"config.json": LLAMA, "generation_config.json": {"_from_model_config": True, "num_beams": beams}}
        assert protodump.diff(*pair(tmp_path / verdict, edit, base)).verdict == verdict


def test_sentence_transformers_respelling(tmp_path):
    base = {
        "modules.json": [{"type": "sentence_transformers.models.Pooling"}],
        "sentence_bert_config.json": {"max_seq_length": 8},
    }
    saved = {
        "modules.json": [{"type": "sentence_transformers.sentence_transformer.modules.pooling.Pooling"}],
        "sentence_bert_config.json": {"transformer_task": "feature-extraction"},
        "tokenizer_config.json": FILES["tokenizer_config.json"] | {"model_max_length": 8},
        "1_Pooling/config.json": {"pooling_mode": "mean", "include_prompt": True},
    }
    assert protodump.diff(*pair(tmp_path / "1", saved, base)).changes == []
    for at, edit in enumerate([{"1_Pooling/config.json": {"pooling_mode": "cls"}}, {"tokenizer_config.json": {}}]):
        assert protodump.diff(*pair(tmp_path / f"edit{at}", saved | edit, base)).verdict == "different"


@pytest.mark.parametrize(
    ("name", "computed"),
    [
        ("embeddings.position_ids", np.arange(8)[None]),
        ("h.0.attn.bias", np.tril(np.ones((1, 1, 4, 4), np.float32))),
        ("rotary_emb.inv_freq", np.array([1, 0.01], np.float32)),
    ],
)
def test_a_buffer_that_is_no_longer_saved_is_no_change_if_it_can_be_computed(tmp_path, name, computed):
    for values, verdict in ((computed, "same"), (computed + 1, "different")):
        stored = {"model.safetensors": weight_files.safetensors(WEIGHTS | {name: values})}
        assert protodump.diff(*reversed(pair(tmp_path / verdict, stored))).verdict == verdict


def test_the_hub_s_cache(tmp_path):
    """A file links to its repository's blob, which may link on to a store that all repositories share."""
    plain, cache = write_folder(tmp_path / "plain", FILES), tmp_path / "hub"
    snapshot = cache / "models--a--b/snapshots/0123"
    write_folder(cache, {"blobs/.huggingface-shared-blobs": "1", "blobs/ab/abcd": FILES["model.safetensors"]})
    for path in FILES:
        blob = cache / "models--a--b/blobs" / hashlib.sha1(path.encode()).hexdigest()
        for folder in (blob.parent, (snapshot / path).parent):
            folder.mkdir(parents=True, exist_ok=True)
        if path == "model.safetensors":
            blob.symlink_to("../../blobs/ab/abcd")
        else:
            shutil.copy(plain / path, blob)
        (snapshot / path).symlink_to(os.path.relpath(blob, (snapshot / path).parent))
    assert protodump.diff(plain, snapshot).verdict == "same"
    (snapshot / "tokenizer.json").unlink()
    (snapshot / "tokenizer.json").symlink_to(plain / "tokenizer.json")
    assert "links to a file outside" in protodump.diff(plain, snapshot).report()


@pytest.mark.parametrize("layout", ["weights", "ONNX"])
@pytest.mark.parametrize(
    "damage",
    [
        {"preprocessor_config.json": '{"size": 2'},
        {"1_Pooling/config.json": ""},
        {"a.yaml": "a: [1"},
        {"merges.txt": "a b\n"},
    ],
)
def test_check_fails_a_damaged_file(tmp_path, layout, damage):
    whole, damaged = pair(tmp_path, damage, LAYOUTS[layout])
    assert cli("check", whole).returncode == 0
    done = cli("check", damaged)
    assert done.returncode == 1 and next(iter(damage)) in done.out


def test_snapshots_of_the_second_release_still_pass(tmp_path):
    stored = ROOT / "fixtures/second_release"
    found = protodump.diff(stored / "folder.json", write_folder(tmp_path / "m", FILES))
    assert (found.exit_code, found.changes) == (0, []) and "record it again" in found.report()
    assert protodump.diff(stored / "folder.json", write_folder(tmp_path / "m", {"config.json": {}})).exit_code == 1
    keys = {"tokenizer.ggml.tokens": TOKENS, "tokenizer.ggml.eos_token_id": 1}
    assert protodump.diff(stored / "tokenizer.gguf.json", weight_files.gguf(WEIGHTS, keys)).verdict == "same"
