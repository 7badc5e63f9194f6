"""Facts about the target and the model as a whole."""

from tidlcheck.model.graph import Node
from tidlcheck.targets import releases
from tidlcheck.targets.sdks import is_built_for
from tidlcheck.tidl.nodes.views import ModelView
from tidlcheck.tidl.rulebook.facts.registry import fact, of_model

of_model("chip", "the chip", lambda model: model.target.chip.id.upper())
of_model("chip_name", "the chip's name", lambda model: model.target.chip_name)
of_model("chip_size", "the size of the C7x", lambda model: model.target.chip.size)
of_model("release", "the release", lambda model: model.release.id)
of_model("onnx_runtime", "the release's ONNX Runtime", lambda model: model.release.onnx_runtime)
of_model("ort_opt", "ONNX Runtime's optimisation level", lambda model: model.target.ort_opt)
of_model("firmware", "the C7x firmware", lambda model: Firmware(model.target.options.firmware))
of_model(
    "own_limits", "the limits that you have set", lambda model: tuple(model.target.team.limits)
)
of_model("standalone", "the importer is TIDL-RT's", lambda model: model.target.is_standalone)
of_model("opset", "the opset", lambda model: model.graph.opset)
of_model("ir_version", "the IR version", lambda model: model.graph.ir_version)
of_model(
    "has_subgraph", "there is a subgraph", lambda model: bool(model.context.placement.subgraphs)
)


class Firmware(str):
    """A version that compares as in TIDL: four fields as text, and anything else is older than all."""

    def __lt__(self, other: str) -> bool:
        fields = self.split("_")
        return len(fields) != 4 or fields < other.split("_")


@fact("the chip's releases")
def chip_releases(model: ModelView) -> str:
    return releases.describe(model.target.chip.releases)


@fact("the release exists for the chip")
def release_has_chip(model: ModelView) -> bool:
    target = model.target
    is_listed = target.named.id in target.chip.releases or is_built_for(target.chip, target.version)
    return is_listed or target.survey is not None


@fact("the release's ONNX Runtime loads the opset without having its kernels")
def opset_lacks_kernels(model: ModelView) -> bool:
    return 0 < model.graph.opset == model.release.opset_without_kernels


@fact("the file stores fewer shapes than inference finds")
def shapes_missing(model: ModelView) -> bool:
    return model.graph.shapes_missing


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
