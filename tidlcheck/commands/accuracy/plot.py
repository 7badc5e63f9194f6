"""A plot of the ratio of signal to noise along a network."""

import math
from xml.etree import ElementTree

from tidlcheck.base.files import shareable_path
from tidlcheck.base.words import printable, shortened
from tidlcheck.commands.accuracy.assessing import Assessment
from tidlcheck.commands.accuracy.report import MOST_LOSSES
from tidlcheck.estimate.quantisation.losses import notable
from tidlcheck.estimate.quantisation.scheme import decibels
from tidlcheck.formats import phrases

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM, _LINE = 900, 60, 830, 64, 384, 18
_BLUE, _RED, _GREY = "#385488", "#b00020", "#666666"
_LOWEST, _HIGHEST = -20, 90


def render(assessment: Assessment) -> str:
    run, worst = assessment.run, notable(list(assessment.losses), MOST_LOSSES)
    layers = [layer for layer in run.layers if layer.outputs[0] in run.ratios]
    lowest = {loss.layer: loss.after for loss in assessment.losses}
    ratios = [min(max(lowest[layer], _LOWEST), _HIGHEST) for layer in layers]
    low, high = 10 * math.floor(min((0, *ratios)) / 10), 10 * math.ceil(max((40, *ratios)) / 10)
    size = {"width": str(_WIDTH), "height": str(_BOTTOM + 50 + _LINE * len(worst))}
    svg = ElementTree.Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "font-family": "sans-serif",
            "font-size": "12",
            **size,
        },
    )

    def add(
        tag: str, text: str = "", parent: ElementTree.Element = svg, **more: object
    ) -> ElementTree.Element:
        element = ElementTree.SubElement(
            parent, tag, {k.replace("_", "-"): str(v) for k, v in more.items()}
        )
        element.text = printable(text) or None
        return element

    def y_of(ratio: float) -> float:
        return round(_BOTTOM - (ratio - low) / (high - low) * (_BOTTOM - _TOP), 1)

    add("rect", fill="white", width="100%", height="100%")
    add(
        "text",
        shortened(shareable_path(assessment.analysis.path), 90),
        x=_LEFT,
        y=24,
        font_size=16,
        font_weight="bold",
    )
    chip = phrases.target_line(assessment.analysis.target).partition(",")[0]
    add(
        "text",
        f"Simulated ratio of signal to noise after each layer, in dB; {chip}, {run.scheme.bits} bits",
        x=_LEFT,
        y=44,
    )
    grades = {
        decibels("good"): "fine above",
        decibels("usable"): "poor below",
        decibels("ruined"): "ruined below",
    }
    for level in range(low, high + 1, 10):
        add(
            "line",
            x1=_LEFT,
            x2=_RIGHT,
            y1=y_of(level),
            y2=y_of(level),
            stroke=_GREY if level in grades else "#dddddd",
            stroke_dasharray="4 3",
        )
        add("text", str(level), x=_LEFT - 8, y=y_of(level) + 4, text_anchor="end")
        add(
            "text", grades.get(level, ""), x=_RIGHT + 4, y=y_of(level) + 4, fill=_GREY, font_size=10
        )
    step = (_RIGHT - _LEFT) / max(len(layers), 1)
    points = [
        (round(_LEFT + step * (place + 0.5), 1), y_of(ratio)) for place, ratio in enumerate(ratios)
    ]
    add(
        "polyline",
        points=" ".join(f"{x},{y}" for x, y in points),
        fill="none",
        stroke=_BLUE,
        stroke_width=1.5,
    )
    numbers = {loss.layer: number for number, loss in enumerate(worst, start=1)}
    for layer, (x, y) in zip(layers, points, strict=True):
        dot = add(
            "circle",
            cx=x,
            cy=y,
            r=8 if layer in numbers else 2.5,
            fill=_RED if layer in numbers else _BLUE,
        )
        add("title", f"{layer.outputs[0]}: {lowest[layer]:.0f} dB", dot)
        if layer in numbers:
            add("text", str(numbers[layer]), x=x, y=y + 4, text_anchor="middle", fill="white")
    add(
        "text",
        f"{len(layers):,} layers, in order. The grades are for outputs: inner layers often fall lower.",
        x=_WIDTH // 2,
        y=_BOTTOM + 20,
        text_anchor="middle",
        fill=_GREY,
    )
    for number, loss in enumerate(worst, start=1):
        text = ": ".join((f"{number}. {shortened(loss.name, 50)}", *loss.causes[:1]))
        add("text", shortened(text, 135), x=_LEFT, y=_BOTTOM + 28 + _LINE * number)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
