"""How a target's options have TIDL quantise."""

from typing import Any, NamedTuple

from tidlcheck.errors import NotSimulated
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.targets.target import Target


def constant(name: str) -> Any:
    return rule_file("quantisation.toml")[name]


def decibels(grade: str) -> float:
    return float(constant("decibels")[grade])


class Scheme(NamedTuple):
    chip: str
    bits: int
    asymmetric: bool  # scale type 4
    powers_of_two: bool  # scale type 1
    keeps_files_scales: bool  # scale type 3
    trims: bool
    takes_extremes: bool  # over all frames, in place of the mean of each frame's
    clamps: bool
    makes_room_for_biases: bool  # by a cap on the weights' scale, and by a layer's spare bits
    calibrates_biases: bool
    depthwise_by_channel: bool


def scheme_of(target: Target) -> Scheme:
    number = target.options.number
    bits = number("tensor_bits")
    kind = number("quantization_scale_type")
    level = number("accuracy_level")
    if bits not in (8, 16) or kind not in (0, 1, 3, 4):
        raise NotSimulated(
            None,
            "accuracy simulates tensor_bits 8 and 16, and quantization_scale_type 0, 1, 3 and 4",
        )

    def is_on(switch: str) -> bool:
        return kind != 4 and (level == 1 or (level == 9 and bool(number(switch))))

    by_channel = level == 9 and bool(number("channel_wise_quantization"))
    return Scheme(
        chip=target.chip.id,
        bits=bits,
        asymmetric=kind == 4,
        powers_of_two=kind == 1 or (by_channel and kind == 0),
        keeps_files_scales=kind == 3,
        trims=is_on("activation_clipping"),
        takes_extremes=level == 2,
        clamps=is_on("weight_clipping"),
        makes_room_for_biases=kind == 4
        or (level != 0 and (level, number("bias_clipping")) != (9, 1)),
        calibrates_biases=bool(number("bias_calibration"))
        if kind == 4 or level == 9
        else level != 0,
        depthwise_by_channel=by_channel,
    )
