"""Facts about the target and the model as a whole."""

from tidlcheck.model.graph import Node
from tidlcheck.targets import releases
from tidlcheck.tidl.nodes.views import ModelView
from tidlcheck.tidl.rulebook.facts.registry import fact


class Firmware(str):
    """Compares as TIDL does: four fields as text, and anything else is older than all."""

    def __lt__(self, other: str) -> bool:
        fields = self.split("_")
        return len(fields) != 4 or fields < other.split("_")


@fact("the chip")
def chip(model: ModelView) -> str:
    return model.target.chip.id.upper()


@fact("the size of the C7x")
def chip_size(model: ModelView) -> str:
    return model.target.chip.size


@fact("the chip's releases")
def chip_releases(model: ModelView) -> str:
    return releases.describe(model.target.chip.releases)


@fact("the release")
def release(model: ModelView) -> str:
    return model.release.id


@fact("the release exists for the chip")
def release_has_chip(model: ModelView) -> bool:
    return model.release.id in model.target.chip.releases


@fact("the release's ONNX Runtime")
def onnx_runtime(model: ModelView) -> str:
    return model.release.onnx_runtime


@fact("ONNX Runtime's optimisation level")
def ort_opt(model: ModelView) -> str:
    return model.target.ort_opt


@fact("the C7x firmware")
def firmware(model: ModelView) -> Firmware:
    return Firmware(model.target.options.firmware)


@fact("the limits that you have set")
def own_limits(model: ModelView) -> tuple[str, ...]:
    return tuple(model.target.team.limits)


@fact("the opset")
def opset(model: ModelView) -> int:
    return model.graph.opset


@fact("the release's ONNX Runtime loads the opset without having its kernels")
def opset_lacks_kernels(model: ModelView) -> bool:
    return 0 < model.graph.opset == model.release.opset_without_kernels


@fact("the IR version")
def ir_version(model: ModelView) -> int:
    return model.graph.ir_version


@fact("the file stores fewer shapes than inference finds")
def shapes_missing(model: ModelView) -> bool:
    return model.graph.shapes_missing


@fact("there is a subgraph")
def has_subgraph(model: ModelView) -> bool:
    return bool(model.context.placement.subgraphs)


@fact("the option output_feature_16bit_names_list is given")
def has_16bit_outputs(model: ModelView) -> bool:
    return bool(model.target.options.text("output_feature_16bit_names_list"))


def _multiplies_variables(model: ModelView, node: Node) -> bool:
    operands = map(model.context.operand, node.inputs)
    return node.op == "MatMul" and all(operand.kind == "variable" for operand in operands)


@fact("the model has a Softmax and a MatMul of two variables")
def has_attention(model: ModelView) -> bool:
    nodes = model.graph.nodes
    return any(node.op == "Softmax" for node in nodes) and any(
        _multiplies_variables(model, node) for node in nodes
    )


@fact("TIDL takes the model for a detector, but knows no heads")
def detector_without_heads(model: ModelView) -> bool:
    return model.context.detector.recognised and not model.context.detector.heads


@fact("a LayerNormalization and a MatMul of two variables are offloaded")
def offloads_transformer(model: ModelView) -> bool:
    nodes = [node for subgraph in model.context.placement.subgraphs for node in subgraph.nodes]
    return any(node.op == "LayerNormalization" for node in nodes) and any(
        _multiplies_variables(model, node) for node in nodes
    )
