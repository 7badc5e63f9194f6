"""Takes the project's own metadata, less onnxruntime."""

import sys
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class WithoutRuntime(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        text = Path(self.root, "..", "pyproject.toml").read_text("utf-8")
        project = tomllib.loads(text)["project"]
        metadata.update(
            {key: project[key] for key in ("description", "requires-python", "scripts")}
        )
        needed = project["dependencies"]
        metadata["dependencies"] = [name for name in needed if not name.startswith("onnxruntime")]
