"""Does a module's run against its export name the right line? Run as `python -m benchmarks.lines [MODEL...]`.

Each model is exported once. A bug is then planted in the module, which parts it from its export just as a bug in the
export would, and at a line that is known without protodump.
"""

import argparse
import ast
import contextlib
import inspect
import random
import sys
import tempfile
import textwrap
import traceback
import types
import warnings
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import torch
import transformers
from torch import nn

import protodump
from benchmarks.optimizing import OPTIMIZERS

TARGET = 0.95
_SHOWS, _ATTEMPTS = 1e-3, 30
_TORCH = str(Path(torch.__file__).parent)


def minilm():
    module = transformers.AutoModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", attn_implementation="eager"
    )
    ids = torch.randint(30000, (2, 12))
    mask = (torch.arange(12) < torch.tensor([[12], [9]])).long()
    return module, {"input_ids": ids, "attention_mask": mask}, "last_hidden_state", (0, 1)


def resnet18():
    module = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-18")
    return module, {"pixel_values": torch.randn(1, 3, 96, 96)}, "logits", (0, 2, 3)


def whisper():
    module = transformers.WhisperModel.from_pretrained("openai/whisper-tiny", attn_implementation="eager").encoder
    return module, {"input_features": torch.randn(1, 80, 3000) / 2}, "last_hidden_state", ()


MODELS = {"minilm": minilm, "resnet18": resnet18, "whisper": whisper}


class OneOutput(nn.Module):
    def __init__(self, inner, names, output):
        super().__init__()
        self.inner, self.names, self.output = inner, names, output

    def forward(self, *values):
        return self.inner(**dict(zip(self.names, values, strict=True)))[self.output]


def export(module, sample, output, free, path):
    axes = {name: {axis: f"size{axis}" for axis in free} for name in sample}
    with warnings.catch_warnings(action="ignore"):
        wrapped, options = OneOutput(module, list(sample), output).eval(), {"dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(
            wrapped, (*sample.values(),), path, input_names=list(sample), output_names=[output], **options
        )


def _one_of(module, rng, *kinds):
    return rng.choice([each for each in module.modules() if isinstance(each, kinds)])


def _weight(layer, name, values):
    return patch.dict(layer._parameters, {name: nn.Parameter(values)}), layer, None


def stale_weight(module, rng):
    layer = _one_of(module, rng, nn.Linear, nn.Conv1d, nn.Conv2d, nn.LayerNorm, nn.BatchNorm2d)
    return _weight(layer, "weight", layer.weight * (1 + 0.05 * torch.randn_like(layer.weight)))


def misplaced_weight(module, rng):
    layer = _one_of(module, rng, nn.Linear, nn.Conv1d, nn.Conv2d)
    return _weight(layer, "weight", layer.weight.transpose(0, 1).reshape(layer.weight.shape))


def lost_bias(module, rng):
    layer = _one_of(module, rng, nn.Linear, nn.Conv1d, nn.LayerNorm, nn.BatchNorm2d)
    return layer.bias is not None and _weight(layer, "bias", torch.zeros_like(layer.bias))


def other_epsilon(module, rng):
    layer = _one_of(module, rng, nn.LayerNorm, nn.BatchNorm2d)
    return patch.object(layer, "eps", 0.01), layer, None


def other_activation(module, rng):
    layer = _one_of(module, rng, nn.ReLU, transformers.activations.GELUActivation)
    return patch.object(layer, "forward", nn.SiLU().forward), layer, None


def edited_line(module, rng):
    """One sum or product in one layer's `forward` has its right operand halved."""
    layers = [each for each in module.modules() if not type(each).__module__.startswith("torch.")]
    layer = rng.choice(layers)
    forward = inspect.unwrap(type(layer).forward)
    lines, first = inspect.getsourcelines(forward)
    tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)
    tree.body[0].decorator_list = []
    sums = [each for each in ast.walk(tree) if isinstance(getattr(each, "op", None), ast.Add | ast.Mult)]
    if not sums:
        return None
    chosen = rng.choice(sums)
    operand = "right" if isinstance(chosen, ast.BinOp) else "value"
    setattr(
        chosen, operand, ast.copy_location(ast.BinOp(getattr(chosen, operand), ast.Mult(), ast.Constant(0.5)), chosen)
    )
    names = dict(forward.__globals__)
    exec(compile(ast.fix_missing_locations(tree), forward.__code__.co_filename, "exec"), names)
    return patch.object(layer, "forward", types.MethodType(names["forward"], layer)), layer, chosen.lineno


BUGS = (stale_weight, misplaced_weight, lost_bias, other_epsilon, other_activation, edited_line, edited_line)


@torch.no_grad()
def outcome(module, sample, output, layer=None):
    """Its output, and the line outside PyTorch that calls a layer."""
    lines = []

    def note(*_):
        lines.append([frame for frame in traceback.extract_stack()[:-1] if not frame.filename.startswith(_TORCH)][-1])

    with layer.register_forward_pre_hook(note) if layer is not None else contextlib.nullcontext():
        return module(**sample)[output], lines[0].lineno if lines else None


def with_bug(module, sample, output, expected, rng):
    """A patch under which the module still runs and gives other outputs, its sort, and the layer and line to blame."""
    for _ in range(_ATTEMPTS):
        plant = rng.choice(BUGS)
        with contextlib.suppress(IndexError, TypeError, RuntimeError):  # no place for this bug, or it does not run
            edit, layer, line = plant(module, rng)
            with edit:
                found, calling_line = outcome(module, sample, output, layer)
            if (found - expected).norm() > _SHOWS * expected.norm():
                path = next(name for name, each in module.named_modules() if each is layer)
                return edit, plant.__name__, path, line or calling_line
    return None


def score(name, trials, seed, folder):
    torch.manual_seed(seed)
    module, sample, output, free = MODELS[name]()
    counts, paths = Counter(), [folder / "plain.onnx", folder / "optimized.onnx"]
    export(module.eval(), sample, output, free, paths[0])
    OPTIMIZERS["ONNX Runtime, extended"](*paths)
    for path in paths:
        result = protodump.diff(module, path, inputs=[sample])
        counts.update(exports=1, accused=result.exit_code != 0)
        print(f"{name}, {path.stem}: {result.to_dict()['summary']}", flush=True)
    expected, _ = outcome(module, sample, output)
    for number in range(trials):
        planted = with_bug(module, sample, output, expected, random.Random(f"{seed} {name} {number}"))
        if planted is None:
            continue
        edit, sort, layer, line = planted
        with edit:
            causes = protodump.diff(module, paths[number % 2], inputs=[sample]).to_dict()["run"]["causes"]
        first = causes[0] if causes else {}
        is_right = first.get("source", {}).get("line") == line
        counts.update(planted=1, line=is_right, layer=is_right and first["layer"] == layer, alone=len(causes) == 1)
        if not is_right or first["layer"] != layer or len(causes) > 1:
            said = [(each["layer"], each.get("source", {}).get("line")) for each in causes[:3]]
            print(f"{name}, {paths[number % 2].stem}: {sort} at {layer}, line {line}; blamed {said}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}")
    parser.add_argument("--trials", type=int, default=20, help="for each model")
    parser.add_argument("--seed", type=int, default=12)
    arguments = parser.parse_args()
    transformers.utils.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        scores = {
            name: score(name, arguments.trials, arguments.seed, Path(folder)) for name in arguments.models or MODELS
        }
    print("| Model | Right exports accused | Right line | And its very layer | Only one cause |\n|---|---|---|---|---|")
    for name, counts in scores.items():
        accused, right = f"{counts['accused']} of {counts['exports']}", f"{counts['line']} of {counts['planted']}"
        print(f"| {name} | {accused} | {right} | {counts['layer']} | {counts['alone']} |")
    total = sum(scores.values(), Counter())
    sys.exit(0 if total["line"] >= TARGET * total["planted"] and not total["accused"] else 1)


if __name__ == "__main__":
    main()
