"""Print the oldest version of each dependency that pyproject.toml allows, as pins for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
print(*(each.replace(">=", "==") for each in (*project["dependencies"], *extras["html"], *extras["run"])))
