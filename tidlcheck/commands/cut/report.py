"""What `tidlcheck cut` prints."""

from tidlcheck.base.words import classes, counted, dims
from tidlcheck.commands.cut.cutting import Cut
from tidlcheck.commands.fix.report import tested
from tidlcheck.formats.lines import Lines


def render(cut: Cut, width: int | None) -> Lines:
    out = Lines(width)
    found = cut.found
    if not cut.comparison.equal:
        out.add(tested(cut.comparison), lead="not equal:", style="bold red")
        return out
    of = f" of this {found.name} detector ({classes(found.class_count)})" if found else ""
    out.add(f"Cut at {counted(len(cut.tensors), 'tensor')}{of}.", style="bold")
    out.table([["tensor", "shape"], *([name, dims(shape)] for name, shape in cut.tensors)])
    out.add()
    text = f"the two in a row against the original: {tested(cut.comparison)}"
    out.add(text, lead="test:", style="bold green")
    out.add(f"Wrote {cut.front}, to check, fix and compile without a prototxt.")
    out.add(
        f"Wrote {cut.tail}, to run on the CPU with those outputs as its inputs. Its time is extra."
    )
    return out
