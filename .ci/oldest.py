"""Prints the oldest version of each dependency that pyproject.toml allows, for pip."""

import re
from pathlib import Path

import tomllib

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    print("{}=={}".format(*re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()))
