"""The geometry of a convolution or a pool, with its padding worked out."""

from dataclasses import dataclass, replace

from tidlcheck.advice.rewrites.site import Site, require, require_few


@dataclass(frozen=True)
class Window:
    """A sliding window along one axis. Its padding at the end follows from the output's size."""

    kernel: int
    stride: int
    dilation: int
    begin: int
    outputs: int

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def end(self, length: int) -> int:
        """The padding at the end; negative if the last window stops short of the input's end."""
        return (self.outputs - 1) * self.stride + self.extent - self.begin - length


def _runtime_agrees(site: Site, window: Window, length: int) -> bool:
    """Whether ONNX Runtime pools as onnx infers, which it does not in some corner cases."""
    starts_inside = (window.outputs - 1) * window.stride < length + window.begin
    if site.attribute("auto_pad", "NOTSET").startswith("SAME"):
        return starts_inside and window.dilation == 1 and not site.attribute("ceil_mode")
    overhang = window.extent - length - window.begin
    return starts_inside and overhang <= max(site.attribute("pads", (0,)))


def windows(site: Site, kernel: tuple[int, ...]) -> list[Window]:
    ones = [1] * len(kernel)
    mode = site.attribute("auto_pad", "NOTSET")
    found = []
    for axis, size in enumerate(kernel):
        stride, dilation = (site.attribute(name, ones)[axis] for name in ("strides", "dilations"))
        unpadded = Window(size, stride, dilation, 0, site.shape[2 + axis])
        total = max(0, unpadded.end(site.x.shape[2 + axis]))
        same = {"SAME_UPPER": total // 2, "SAME_LOWER": total - total // 2, "VALID": 0}
        begin = same.get(mode, site.attribute("pads", [0] * len(kernel))[axis])
        require(min(size, stride, dilation) > 0)
        require_few(unpadded.extent, stride, begin)
        window = replace(unpadded, begin=begin)
        if site.op.endswith("Pool"):
            require(_runtime_agrees(site, window, site.x.shape[2 + axis]))
        found.append(window)
    return found
