"""The packages that only some work needs, and the line that says how to install each."""

import importlib.util
from typing import TYPE_CHECKING, NamedTuple

from protodump.base.errors import MissingExtra

if TYPE_CHECKING:
    from pathlib import Path


class Extra(NamedTuple):
    name: str
    package: str  # as it is imported
    requirement: str  # as pyproject.toml has it

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None

    @property
    def advice(self) -> str:
        """Completes a sentence such as "drawing ..."."""
        return (
            f"needs the {self.name} extra; in protodump's folder run `pip install '.[{self.name}]'`,"
            f" or anywhere `pip install '{self.requirement}'`"
        )

    def path(self, inside: str) -> "Path":
        """A file or folder of the package, which is not imported. Its version must therefore be capped."""
        from pathlib import Path

        spec = importlib.util.find_spec(self.package)
        if spec is not None:
            for folder in spec.submodule_search_locations or ():
                if Path(folder, inside).exists():
                    return Path(folder, inside)
        raise MissingExtra(self.advice)


HTML = Extra("html", "fast_sugiyama", "fast-sugiyama>=0.5.3")
RUN = Extra("run", "onnxruntime", "onnxruntime>=1.24.1")
GGUF = Extra("gguf", "gguf", "gguf>=0.18")
HUB = Extra("hub", "huggingface_hub", "huggingface_hub>=1.31")
COREML = Extra("coreml", "coremltools", "coremltools>=9,<=9.0")
TFLITE = Extra("tflite", "ai_edge_litert", "ai-edge-litert>=2.4.1,<=2.4.1")
TORCH = Extra("torch", "torch", "torch>=2.6")
TRANSFORMERS = Extra("torch", "transformers", "transformers>=5")
LLAMA = Extra("llama", "llama_cpp", "llama-cpp-python>=0.3.38,<=0.3.38")
