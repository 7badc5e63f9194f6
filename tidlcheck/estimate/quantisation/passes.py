"""How many passes of calibration to simulate. It goes by work, so that every machine agrees."""

from tidlcheck.estimate.quantisation.scheme import constant
from tidlcheck.estimate.sizes import macs_by_node, values_in
from tidlcheck.targets.options import CALIBRATION_PASSES
from tidlcheck.tidl.partition.results import Partition


def work_of_run(placed: Partition, frames: int) -> float:
    """The work of simulating the offloaded layers on so many frames, in multiply-accumulates."""
    graph, rates = placed.graph, constant("simulation_work")
    layers = [layer for network in placed.offload.networks for layer in network.layers]
    values = sum(values_in(graph.tensors[name]) for layer in layers for name in layer.outputs)
    macs = sum(macs_by_node(graph)[node.index] for layer in layers for node in layer.nodes)
    return float(frames * (macs + rates["value"] * values) + rates["layer"] * len(layers))


def fewer_passes(placed: Partition, frames: int) -> int | None:
    """Fewer passes than TIDL's own number, if the user named none and those would take too long."""
    options = placed.target.options
    if options.text(CALIBRATION_PASSES):
        return None
    work = work_of_run(placed, frames)
    own = options.number(CALIBRATION_PASSES)
    choices = [own, *constant("fewer_passes")]
    budget = constant("simulation_work")["calibration"]
    passes = next((count for count in choices if count * work <= budget), choices[-1])
    return None if passes == own else int(passes)
