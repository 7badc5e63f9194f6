"""Prints the oldest version of each dependency that pyproject.toml allows, for pip."""

import re
from pathlib import Path

from tidlcheck.base.files import read_toml

for requirement in read_toml(Path("pyproject.toml"))["project"]["dependencies"]:
    print("{}=={}".format(*re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()))
