"""Print the oldest version of each dependency that pyproject.toml allows, as pins for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
print(*(each.replace(">=", "==") for each in (*project["dependencies"], *project["optional-dependencies"]["html"])))
