"""Top-1 against the user's labels, in float and simulated."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tidlcheck.errors import UsageError
from tidlcheck.estimate.quantisation.agreement import Task, wilson
from tidlcheck.estimate.quantisation.simulation import Simulation
from tidlcheck.model.frames import labels
from tidlcheck.model.frames.sets import Frames
from tidlcheck.model.graph import Graph


class Top1(NamedTuple):
    frames: int
    before: int  # right in float
    after: int
    changed: int  # right in just one of the two

    @property
    def margin(self) -> float:
        """By how much the change may differ on all such frames, 9 times in 10."""
        changing = wilson(self.changed / self.frames, self.frames)[1]
        return min(1.645 * math.sqrt(changing / self.frames), 1.0)


class Labels(NamedTuple):
    classes: Sequence[int | None] = ()  # of each test frame
    remark: str | None = None

    def top_1(self, run: Simulation) -> Top1 | None:
        tops = next((a.top_classes for a in run.agreements if a.task.kind == "top class"), [])
        if len(tops) != len(self.classes):
            return None
        pairs = zip(self.classes, tops, strict=True)
        rights = [(old == label, new == label) for label, (old, new) in pairs if label is not None]
        if not rights:
            return None
        before, after = map(sum, zip(*rights, strict=True))
        return Top1(len(rights), before, after, sum(old != new for old, new in rights))


def labels_for(
    file: Path | None, root: Path, frames: Frames, graph: Graph, tasks: Sequence[Task]
) -> Labels:
    """The labels of the test frames, which come from `root`."""
    count = next((_class_count(graph, task) for task in tasks if task.kind == "top class"), 0)
    if file and not count:
        raise UsageError("--labels is for a classifier that gives one class for each frame")
    if file:
        classes = labels.labels_from_file(file, frames, count)
        missing = classes.count(None)
        return Labels(
            classes, f"{file} has no class for {missing:,} of the test frames." if missing else None
        )
    folders = labels.class_folders(root) if count else ()
    if not folders:
        return Labels()
    if found := labels.labels_from_folders(folders, frames, count):
        return Labels(found)
    return Labels(
        remark=f"Its {len(folders):,} subfolders were not taken for the model's {count:,} classes. "
        "For top-1, name each by its class's number, or give --labels."
    )


def _class_count(graph: Graph, task: Task) -> int:
    """0 if a frame gives several answers."""
    (name,) = task.outputs
    shape = graph.tensors[name].shape or ()
    if task.class_axis is not None:
        return shape[task.class_axis] if math.prod(shape) == shape[task.class_axis] else 0
    while (node := graph.producers[name]).op not in ("ArgMax", "ArgMin"):
        name = node.inputs[0]
    return math.prod(graph.tensors[node.inputs[0]].shape or ()) if math.prod(shape) == 1 else 0
