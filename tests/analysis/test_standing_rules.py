"""The four rules that always hold pass what real tools write, and stop what only resembles it."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import protodump
from protodump.readers.coreml.schema import model_class
from tests.support.building import model, node, noise
from tests.support.weight_files import gguf, model_folder, pytorch, safetensors

CAUSAL = np.triu(np.full((8, 8), -np.inf, np.float32), 1)


def rules(given):
    result = protodump.check(given)
    assert result.exit_code == bool(result.findings), result
    return [finding.rule for finding in result.findings]


def spoiled(array, number=np.inf):
    array = np.array(array, np.float32)
    array.flat[0] = number
    return array


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("mask_decoder.layers.0.weight", spoiled(noise(8, 8))),
        ("mask_decoder.layers.0.weight", spoiled(noise(8, 8), -np.inf)),
        ("mask_decoder.layers.0.weight", CAUSAL),
        ("mask_decoder.layers.0.bias", spoiled(np.zeros(8))),
        ("embeddings.mask_token", spoiled(np.zeros((1, 8)))),
        ("masked_spec_embed", spoiled(noise(8))),
        ("mask.weight", spoiled(noise(8, 8))),
        ("soft_mask", spoiled(noise(8, 8))),
        ("logit_scale", spoiled(0)),
        ("loss.temperature", spoiled(0)),
    ],
)
def test_a_name_does_not_excuse_a_learned_infinity(name, values):
    assert rules(safetensors({name: values})) == ["finite"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("layers.0.attn_mask", CAUSAL),
        ("causalMask", -CAUSAL),
        ("future_masks.0", CAUSAL + noise(8, 8)),
        ("attn.bias", CAUSAL),
        ("attn.masked_bias", spoiled(0, -np.inf)),
        ("best_loss", spoiled(0)),
        ("callbacks.ModelCheckpoint.kth_value", spoiled(0)),
        ("observer.max_val", spoiled(0, -np.inf)),
    ],
)
def test_masks_and_records_may_be_infinite(name, values):
    assert rules(safetensors({name: values})) == []


def test_a_graphs_bias_in_a_layer_called_mask():
    name = "mask_decoder.bias"
    assert rules(model([node("Add", f"x {name}", "y")], **{name: spoiled(np.zeros(4))})) == ["finite"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("model.pt", pytorch({})),
        ("last.ckpt", pytorch({}, epoch=3, state_dict={})),
        ("adapter_model.safetensors", safetensors({}, format="pt")),
        ("optimized.gguf", gguf({}, {"general.architecture": "llama"})),
        ("zero3.safetensors", safetensors({"fc.lora_A": noise(0)})),
        ("zero3.safetensors", safetensors({"fc.weight": noise(0), "norm.running_mean": noise(4)})),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_checkpoint_without_its_tensors(name, content):
    Path(name).write_bytes(content)
    assert rules(name) == rules(".") == ["present"]


def test_what_a_trainer_saves_beside_the_weights_needs_no_tensors(tmp_path):
    model_folder(tmp_path / "run", {"fc.weight": noise(4, 4)})
    for name in ("training_args.bin", "scheduler.pt", "scaler.pt", "optimizer.pt", "random_states_0.pkl"):
        Path("run", name).write_bytes(pytorch({}, step=3))
        assert rules(f"run/{name}") == []
    assert rules("run") == []


def test_torchscript_may_be_all_code(torch):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save("relu.pt")
    assert rules("relu.pt") == []


def norm(is_centred):
    """As exporters spell it out below opset 17."""
    centring = [node("ReduceMean", "x", "mean", axes=[-1]), node("Sub", "x mean", "d")]
    steps = [
        node("Pow", "d two", "square"),
        node("ReduceMean", "square", "variance", axes=[-1]),
        node("Add", "variance epsilon", "sum"),
        node("Sqrt", "sum", "root"),
        node("Div", "d root", "unit"),
        node("Mul", "unit scale", "scaled"),
        node("Add", "scaled bias", "y"),
    ]
    weights = {"two": np.float32(2), "epsilon": np.float32(1e-5), "scale": noise(4), "bias": noise(4, seed=1)}
    return model([*(centring if is_centred else [node("Relu", "x", "d")]), *steps], opset=14, **weights)


@pytest.mark.parametrize(("is_centred", "op"), [(True, "LayerNormalization"), (False, "SimplifiedLayerNormalization")])
def test_what_onnx_runtimes_optimizer_writes(is_centred, op):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "optimized.onnx"
    onnxruntime.InferenceSession(norm(is_centred).SerializeToString(), options, ["CPUExecutionProvider"])
    assert ("", op) in [(made.domain, made.op_type) for made in onnx.load("optimized.onnx").graph.node]
    assert rules("optimized.onnx") == []


def test_an_early_op_needs_a_sign_of_onnx_runtime():
    early = model([node("LayerNormalization", "x scale", "y")], opset=14, scale=noise(4))
    assert rules(early) == ["known-ops"]
    early.producer_name = "onnxruntime.transformers"
    assert rules(early) == []
    early.graph.node[0].op_type = "RMSNormalization"
    assert rules(early) == ["known-ops"]


def classifier():
    spec = model_class()(specificationVersion=4)
    spec.description.input.add(name="x").type.multiArrayType.shape.append(2)
    spec.description.output.add(name="label").type.stringType.SetInParent()
    spec.description.output.add(name="label_probs").type.dictionaryType.stringKeyType.SetInParent()
    spec.description.predictedFeatureName, spec.description.predictedProbabilitiesName = "label", "label_probs"
    spec.neuralNetworkClassifier.layers.add(name="soft", input=["x"], output=["scores"]).softmax.SetInParent()
    spec.neuralNetworkClassifier.stringClassLabels.vector.extend("ab")
    return spec


@pytest.mark.parametrize(("scores", "broken"), [("", set()), ("scores", set()), ("gone", {"connected"})])
def test_a_core_ml_classifier_makes_its_label_from_its_scores(scores, broken):
    spec = classifier()
    spec.neuralNetworkClassifier.labelProbabilityLayerName = scores
    pipeline = type(spec)(specificationVersion=4, description=spec.description)
    pipeline.pipelineClassifier.pipeline.models.append(spec)
    assert set(rules(spec.SerializeToString())) == set(rules(pipeline.SerializeToString())) == broken


def test_a_classifiers_other_outputs_need_a_layer():
    spec = classifier()
    spec.description.output.add(name="features").type.multiArrayType.shape.append(2)
    assert [finding.name for finding in protodump.check(spec.SerializeToString()).findings] == ["features"]
