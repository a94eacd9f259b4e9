"""Run SmolLM2 against its GGUF files: figures and time beside llama-perplexity, and the blame for planted faults.

It needs PyTorch, transformers, the llama extra, and llama.cpp's programs on PATH. Run with `make bench`.
"""

import argparse
import random
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np

import protodump
from benchmarks.inputs import ROOT, hub_model_folder
from benchmarks.speed import HEADING, PROGRAM, Contest, hold
from protodump.base.cores import core_count
from protodump.compare.policy.rules import Policy
from protodump.run.language.sequences import USUAL_LENGTH
from protodump.run.language.texts import built_in_text
from protodump.run.running import compare_and_run

TYPES = ("Q8_0", "Q4_K_M")
TOKENS, LAYERS = 4 * USUAL_LENGTH, 30
MOST_APART, LEAST_FOUND = 0.05, 0.95


def program(name):
    return shutil.which(name) or sys.exit(f"this needs llama.cpp's {name}; put it on PATH")


def convert(source, folder, converter, quantizer, types):
    """Files that are there already are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    converting = [sys.executable, converter, source, "--outtype", "f16", "--outfile"]
    commands = {"f16": [*converting, folder / "f16.gguf"]}
    commands |= {kind: [quantizer, folder / "f16.gguf", folder / f"{kind}.gguf", kind] for kind in types}
    for kind, command in commands.items():
        if not (folder / f"{kind}.gguf").exists():
            subprocess.run(command, capture_output=True, check=True)


def write_text(source, path, count):
    """So many tokens of the built-in text and the manual."""
    from tokenizers import Tokenizer

    text = built_in_text([]) + "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))
    ends = Tokenizer.from_file(str(source / "tokenizer.json")).encode(text).offsets
    # llama-perplexity drops a last line end.
    path.write_text(text[: ends[count - 1][1]] + "\n")
    return path


def perplexity_commands(files, kind, text, stored):
    shared = [program("llama-perplexity"), "-c", USUAL_LENGTH, "-t", core_count(), "--kl-divergence-base", stored]
    commands = (
        [*shared, "-m", files / "f16.gguf", "-f", text],
        [*shared, "-m", files / f"{kind}.gguf", "--kl-divergence"],
    )
    return [list(map(str, command)) for command in commands]


def compare_figures(files, kind, text, stored):
    """llama-perplexity scores only the second half of each sequence."""
    first, second = perplexity_commands(files, kind, text, stored)
    # A build with BLAS uses that for larger batches, and then does not round the activations as llama.cpp's kernels do.
    for command in (first, [*second, "-ub", "16"]):
        printed = subprocess.run(command, capture_output=True, check=True, text=True, errors="replace")
    said = printed.stdout + printed.stderr
    theirs = (
        float(re.search(r"Mean +KLD: *([\d.]+)", said)[1]),
        float(re.search(r"Same top p: *([\d.]+)", said)[1]) / 100,
    )
    sides = protodump.load(files / "f16.gguf"), protodump.load(files / f"{kind}.gguf")
    found = compare_and_run(*sides, Policy(run=True, text=str(text))).run.language.predictions
    scored = [token for at, token in enumerate(found.first_tokens) if at % USUAL_LENGTH > USUAL_LENGTH // 2]
    ours = statistics.mean(token.kl for token in scored), statistics.mean(token.is_same_top for token in scored)
    is_met = all(abs(own / other - 1) <= MOST_APART for own, other in zip(ours, theirs, strict=True))
    every = found.kl_mean, found.top1_agreement
    cells = " | ".join(f"{kl:.3g}, {top:.1%}" for kl, top in (ours, theirs, every))
    print(f"| {kind} | {cells} |{'' if is_met else ' MISSED'}", flush=True)
    return is_met


def contests(source, files, text, stored):
    for kind in TYPES:
        ours = [PROGRAM, "diff", files / "f16.gguf", files / f"{kind}.gguf", "--fail-on", "outputs", "--text", text]
        both = " && ".join(map(shlex.join, perplexity_commands(files, kind, text, stored)))
        yield Contest(f"`diff --run`, SmolLM2's F16 file against {kind}", ours, ["sh", "-c", both], (0, 0), 1, 1)
    texts = [write_text(source, text.with_name(f"{count}.txt"), count) for count in (10 * USUAL_LENGTH, USUAL_LENGTH)]
    yield Contest("the same on ten times the tokens", *([*ours[:-1], path] for path in texts), (0, 0), 11, 1.1)


def _rows_shuffled(values, draw):
    return draw.permutation(values)


def _some_zeroed(values, draw):
    rows = draw.choice(len(values), len(values) // 20, replace=False)
    values[rows] = 0
    return values


BREAKS = {
    "negated": lambda values, draw: -values,
    "scaled by 1.02": lambda values, draw: values * 1.02,
    "halved": lambda values, draw: values / 2,
    "noise of 2%": lambda values, draw: values + draw.normal(0, 0.02 * values.std(), values.shape),
    "random": lambda values, draw: draw.normal(0, values.std(), values.shape),
    "rows shuffled": _rows_shuffled,
    "5% of the rows zeroed": _some_zeroed,
    "read in the other order": lambda values, draw: (
        values[::-1] if values.ndim == 1 else values.T.reshape(values.shape)
    ),
}


def blame(source, files, folder, trials, seed):
    """The right layer is the module that the gguf package's own name map gives."""
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, LAYERS)
    modules = {names.get_name(name, [".weight"]): name for name, _ in protodump.load(source).tensors()}
    shutil.copyfile(files / "f16.gguf", broken := folder / "broken.gguf")
    text, choice, draw, found = (
        write_text(source, folder / "short.txt", 128),
        random.Random(seed),
        np.random.default_rng(seed),
        0,
    )
    for trial in range(trials):
        reader = gguf.GGUFReader(broken, "r+")
        tensor, how = choice.choice(reader.tensors), list(BREAKS)[trial % len(BREAKS)]
        right = tensor.data.copy()
        tensor.data[...] = BREAKS[how](right.astype(np.float32), draw)
        reader.data.flush()
        causes = protodump.diff(source, broken, fail_on="outputs", text=text).to_dict()["run"]["causes"]
        tensor.data[...] = right
        blamed = causes[0]["layer"] if causes else "nothing"
        if f"{blamed}.weight" == modules[tensor.name]:
            found += 1
        else:
            print(f"{tensor.name}, {how}: blamed {blamed}", flush=True)
    is_met = found >= LEAST_FOUND * trials
    print(f"The broken tensor's own module came first in {found} of {trials} trials.{'' if is_met else ' MISSED'}")
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["figures", "time", "blame"]
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the GGUF files for the next run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    source = hub_model_folder("smollm2")
    met = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        convert(
            source,
            files := arguments.keep or folder,
            program("convert_hf_to_gguf.py"),
            program("llama-quantize"),
            TYPES,
        )
        text, stored = write_text(source, folder / "text.txt", TOKENS), folder / "logits"
        if "figures" in arguments.parts:
            shorter = write_text(source, folder / "shorter.txt", 2 * USUAL_LENGTH)
            print(
                "| KL and same top token | protodump | llama-perplexity | protodump, on all tokens |\n|---|---|---|---|"
            )
            met += [compare_figures(files, kind, shorter, stored) for kind in TYPES]
        if "time" in arguments.parts:
            print(HEADING)
            met += [hold(contest, arguments.rounds) for contest in contests(source, files, text, stored)]
        if "blame" in arguments.parts:
            met.append(blame(source, files, folder, arguments.trials, arguments.seed))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
