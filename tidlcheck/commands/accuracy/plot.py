"""A plot of the ratio of signal to noise along a network."""

import math
from xml.etree import ElementTree

from tidlcheck.base.files import shareable_path
from tidlcheck.base.words import printable, shortened
from tidlcheck.commands.accuracy.assessing import Assessment
from tidlcheck.estimate.quantisation.losses import notable
from tidlcheck.estimate.quantisation.scheme import decibels

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM, _LINE = 900, 60, 830, 64, 384, 18
_BLUE, _RED, _GREY = "#385488", "#b00020", "#666666"
LOWEST = -20
HIGHEST = 90
_GRADES = {"good": "fine above", "usable": "poor below", "ruined": "ruined below"}


class _Svg:
    def __init__(self, width: int, height: int) -> None:
        self.root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        self.root.attrib.update(width=str(width), height=str(height))
        self.root.attrib.update({"font-family": "sans-serif", "font-size": "12"})

    def add(self, tag: str, **attributes: object) -> ElementTree.Element:
        spelled = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        return ElementTree.SubElement(self.root, tag, spelled)

    def write(self, x: float, y: float, text: str, **attributes: object) -> None:
        self.add("text", x=x, y=y, **attributes).text = printable(text) or None


def render(assessment: Assessment) -> str:
    run = assessment.run
    worst = notable(assessment.losses)
    layers = [layer for layer in run.layers if layer.outputs[0] in run.ratios]
    lowest = {loss.layer: loss.after for loss in assessment.losses}
    ratios = [min(max(lowest[layer], LOWEST), HIGHEST) for layer in layers]
    low, high = 10 * math.floor(min((0, *ratios)) / 10), 10 * math.ceil(max((40, *ratios)) / 10)

    def y_of(ratio: float) -> float:
        return round(_BOTTOM - (ratio - low) / (high - low) * (_BOTTOM - _TOP), 1)

    svg = _Svg(_WIDTH, _BOTTOM + 50 + _LINE * len(worst))
    svg.add("rect", fill="white", width="100%", height="100%")
    title = shortened(shareable_path(assessment.analysis.path), 90)
    svg.write(_LEFT, 24, title, font_size=16, font_weight="bold")
    setting = f"{assessment.analysis.target.chip_name}, {run.compile.scheme.bits} bits"
    svg.write(_LEFT, 44, f"Simulated ratio of signal to noise after each layer, in dB; {setting}")
    grades = {decibels(name): words for name, words in _GRADES.items()}
    for level in range(low, high + 1, 10):
        y = y_of(level)
        colour = _GREY if level in grades else "#dddddd"
        svg.add("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke=colour, stroke_dasharray="4 3")
        svg.write(_LEFT - 8, y + 4, str(level), text_anchor="end")
        svg.write(_RIGHT + 4, y + 4, grades.get(level, ""), fill=_GREY, font_size=10)
    step = (_RIGHT - _LEFT) / max(len(layers), 1)
    points = [(round(_LEFT + step * (n + 0.5), 1), y_of(ratio)) for n, ratio in enumerate(ratios)]
    path = " ".join(f"{x},{y}" for x, y in points)
    svg.add("polyline", points=path, fill="none", stroke=_BLUE, stroke_width=1.5)
    numbers = {loss.layer: number for number, loss in enumerate(worst, start=1)}
    for layer, (x, y) in zip(layers, points, strict=True):
        radius, colour = (8, _RED) if layer in numbers else (2.5, _BLUE)
        tip = ElementTree.SubElement(svg.add("circle", cx=x, cy=y, r=radius, fill=colour), "title")
        tip.text = printable(f"{layer.outputs[0]}: {lowest[layer]:.0f} dB")
        if layer in numbers:
            svg.write(x, y + 4, str(numbers[layer]), text_anchor="middle", fill="white")
    caption = f"{len(layers):,} layers, in order. The grades are for outputs: inner layers often fall lower."
    svg.write(_WIDTH // 2, _BOTTOM + 20, caption, text_anchor="middle", fill=_GREY)
    for number, loss in enumerate(worst, start=1):
        text = ": ".join((f"{number}. {shortened(loss.name, 50)}", *loss.causes[:1]))
        svg.write(_LEFT, _BOTTOM + 28 + _LINE * number, shortened(text, 135))
    return ElementTree.tostring(svg.root, encoding="unicode") + "\n"
