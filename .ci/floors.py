"""Print each dependency that users install, pinned at the lowest version that is declared."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [x for name, x in project["optional-dependencies"].items() if name not in ("test", "lint")]
for group in [project["dependencies"], *extras]:
    print(*(requirement.replace(">=", "==") for requirement in group), sep="\n")
