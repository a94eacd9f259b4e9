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


OPTIMIZERS = {f"ONNX Runtime, {each.lower()}": partial(by_runtime, each) for each in ("BASIC", "EXTENDED", "ALL")}
OPTIMIZERS["onnxslim"] = by_onnxslim
