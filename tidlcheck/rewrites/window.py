"""The geometry of a convolution or a pool, with its padding worked out."""

from dataclasses import dataclass

from tidlcheck.rewrites.site import Site, need, need_few


@dataclass(frozen=True)
class Window:
    """Along one axis. The padding at the end follows from the size of the output."""

    kernel: int
    stride: int
    dilation: int
    begin: int
    outputs: int

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def end(self, length: int) -> int:
        """Negative if the last window stops short of the input's end."""
        return (self.outputs - 1) * self.stride + self.extent - self.begin - length


def windows(site: Site, kernel: tuple[int, ...]) -> list[Window]:
    ones, mode = [1] * len(kernel), site.attribute("auto_pad", "NOTSET")
    found = []
    for axis, size in enumerate(kernel):
        stride, dilation = (site.attribute(name, ones)[axis] for name in ("strides", "dilations"))
        unpadded = Window(size, stride, dilation, 0, site.shape[2 + axis])
        total = max(0, unpadded.end(site.x.shape[2 + axis]))
        same = {"SAME_UPPER": total // 2, "SAME_LOWER": total - total // 2, "VALID": 0}
        begin = same.get(mode, site.attribute("pads", [0] * len(kernel))[axis])
        need(min(size, stride, dilation) > 0)
        need_few(unpadded.extent, stride, begin)
        found.append(Window(size, stride, dilation, begin, unpadded.outputs))
    return found
