"""The examples with which each command's --help ends. They follow the questions of docs/guide.md."""

_WHAT_IS_IN_IT = {"What is in this file?": ["info model.onnx", "dump model.onnx"]}
_WHAT_CHANGED = {"What changed?": ["diff old.onnx new.onnx"]}
_IS_IT_BROKEN = {
    "Did my optimizer or quantizer break it?": [
        "diff model.onnx optimized.onnx --fail-on breaking,outputs",
        "diff model.onnx int8.onnx --fail-on breaking --max-error rounding",
    ]
}
_IS_IT_MY_MODULE = {"Is this export my module?": ["diff encoder.py:build encoder.onnx"]}
_IS_IT_MY_CHECKPOINT = {
    "Is this GGUF file my checkpoint?": [
        "diff llm/ llm.gguf --max-error rounding",
        "diff llm/ llm.gguf --fail-on outputs",
    ]
}
_GATE = {"How do I gate a pull request?": ["git diff main...HEAD --fail-on breaking"]}
_OF_DIFF = _WHAT_CHANGED | _IS_IT_BROKEN | _IS_IT_MY_MODULE | _IS_IT_MY_CHECKPOINT
_SET_UP = {"How do I make git diff, log -p and show read models?": ["git install"]}
_HISTORY = {"Which commits changed this model?": ["git log -- model.onnx"]}

# By command: questions, each with the arguments that answer it.
EXAMPLES: dict[str, dict[str, list[str]]] = {
    "": _WHAT_IS_IN_IT | _OF_DIFF | _GATE,
    "diff": {
        **_OF_DIFF,
        "Did my fine-tune change only the head?": ["diff old/ new/ --fail-on breaking --frozen '!head'"],
        "Can I see it as a page?": ["diff old.onnx new.onnx -o diff.html"],
    },
    "check": {
        "Is this model whole, with finite weights?": ["check model.onnx"],
        "Do these models fit my runtime?": ["check models/ --max-size 50MB --deny-ops Loop,If"],
    },
    "dump": {
        "What is in this file?": ["dump model.onnx", "dump model.safetensors --style listing"],
        "How do I record a model, to compare with later?": ["dump model.onnx -o model.snapshot.json"],
    },
    "info": {
        "What is in this file?": ["info model.onnx", "info llm.gguf"],
        "How many multiply-adds does a batch of 8 take?": ["info model.onnx --dim batch=8"],
    },
    "tensor": {
        "Which tensors are in this file, or in one layer?": ["tensor model.onnx", "tensor model.onnx blocks.2"],
        "What is in this one?": ["tensor model.onnx head.weight", "tensor model.onnx head.weight -o head.npy"],
    },
    "view": {"What does this model look like?": ["view model.onnx -o model.html"]},
    "export": {"How do I see this model in TensorBoard?": ["export model.onnx --tensorboard runs/model"]},
    "git": _SET_UP | _GATE | _HISTORY,
    "git diff": _GATE | {"What did the last commit change in models/?": ["git diff HEAD~ HEAD -- models/"]},
    "git log": _HISTORY | {"Which of them changed this layer?": ["git log v1..HEAD -- model.onnx --tensor blocks.2"]},
    "git install": _SET_UP | {"And files with another suffix?": ["git install --pattern '*.model'"]},
    "git uninstall": {"What would it remove?": ["git uninstall --dry-run"]},
    "git status": {"Does git use protodump here?": ["git status"]},
}


def examples_of(command: str) -> str:
    """Plain text that is never wrapped, so that each line can be copied."""
    lines = ["Examples:"]
    for question, answers in EXAMPLES[command].items():
        lines += [f"  # {question}", *(f"  protodump {arguments}" for arguments in answers)]
    return "\n".join(lines)
