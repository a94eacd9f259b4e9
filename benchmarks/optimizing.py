"""Real optimizers, each as a function from one file to another."""

import contextlib
import io
from functools import partial

import onnx


def by_runtime(level, source, target):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath, options.log_severity_level = str(target), 4
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def by_onnxslim(source, target):
    import onnxslim

    with contextlib.redirect_stdout(io.StringIO()):
        onnx.save(onnxslim.slim(str(source)), target)


def fuse_minilm(source, target):
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(source), "bert", num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(str(target))


def zero_one_attention(fused, target):
    """Returns the name of the node whose weight is now zero."""
    model = onnx.load(fused)
    node = [each for each in model.graph.node if each.op_type == "Attention"][3]
    weight = next(each for each in model.graph.initializer if each.name == node.input[1])
    weight.CopyFrom(onnx.numpy_helper.from_array(0 * onnx.numpy_helper.to_array(weight), weight.name))
    onnx.save(model, target)
    return node.name


OPTIMIZERS = {f"ONNX Runtime, {each.lower()}": partial(by_runtime, each) for each in ("BASIC", "EXTENDED", "ALL")}
OPTIMIZERS["onnxslim"] = by_onnxslim
