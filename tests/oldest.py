"""Print the oldest version of each dependency that pyproject.toml allows, as pins for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
requirements = [*project["dependencies"]]
for extra in ("html", "run", "gguf", "hub", "coreml", "tflite"):
    requirements += extras[extra]
print(*(requirement.partition(",")[0].replace(">=", "==") for requirement in requirements))
