"""Facts about the target and the model as a whole."""

from tidlcheck.nodes.views import ModelView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.targets import releases


class Firmware(str):
    """Compares as TIDL does: four fields as text, and anything else is older than all."""

    def __lt__(self, other: str) -> bool:
        fields = self.split("_")
        return len(fields) != 4 or fields < other.split("_")


@fact
def chip(model: ModelView) -> str:
    """The chip."""
    return model.target.chip.id.upper()


@fact
def chip_size(model: ModelView) -> str:
    """The size of the C7x."""
    return model.target.chip.size


@fact
def chip_releases(model: ModelView) -> str:
    """The chip's releases."""
    return releases.describe(model.target.chip.releases)


@fact
def release(model: ModelView) -> str:
    """The release."""
    return model.release.id


@fact
def release_has_chip(model: ModelView) -> bool:
    """The release exists for the chip."""
    return model.release.id in model.target.chip.releases


@fact
def onnx_runtime(model: ModelView) -> str:
    """The release's ONNX Runtime."""
    return model.release.onnx_runtime


@fact
def ort_opt(model: ModelView) -> str:
    """ONNX Runtime's optimisation level."""
    return model.target.ort_opt


@fact
def firmware(model: ModelView) -> Firmware:
    """The C7x firmware."""
    return Firmware(model.target.options.firmware)


@fact
def own_limits(model: ModelView) -> tuple[str, ...]:
    """The limits that you have set."""
    return tuple(model.target.team.limits)


@fact
def opset(model: ModelView) -> int:
    """The opset."""
    return model.graph.opset


@fact
def opset_lacks_kernels(model: ModelView) -> bool:
    """The release's ONNX Runtime loads the opset without having its kernels."""
    return 0 < model.graph.opset == model.release.opset_without_kernels


@fact
def ir_version(model: ModelView) -> int:
    """The IR version."""
    return model.graph.ir_version


@fact
def shapes_missing(model: ModelView) -> bool:
    """The file stores fewer shapes than inference finds."""
    return model.graph.shapes_missing


@fact
def has_subgraph(model: ModelView) -> bool:
    """There is a subgraph."""
    return bool(model.context.placement.subgraphs)


@fact
def has_16bit_outputs(model: ModelView) -> bool:
    """The option output_feature_16bit_names_list is given."""
    return bool(model.target.options.text("output_feature_16bit_names_list"))


@fact
def has_attention(model: ModelView) -> bool:
    """The model has a Softmax and a MatMul of two variables."""
    nodes = model.graph.nodes
    return any(node.op == "Softmax" for node in nodes) and any(
        all(model.context.operand(name).kind == "variable" for name in node.inputs)
        for node in nodes
        if node.op == "MatMul"
    )


@fact
def detector_without_heads(model: ModelView) -> bool:
    """TIDL takes the model for a detector, but knows no heads."""
    return model.context.detector.recognised and not model.context.detector.heads
