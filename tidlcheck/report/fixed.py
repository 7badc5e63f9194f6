"""What `tidlcheck fix` prints."""

from dataclasses import replace

from tidlcheck.execute.equivalence import Proof
from tidlcheck.fixer.evaluator import Change
from tidlcheck.fixer.fixing import Fixed
from tidlcheck.report import phrases
from tidlcheck.report.lines import Lines
from tidlcheck.report.text import add_finding
from tidlcheck.words import counted, scaled, shortened, some
from tidlcheck.workflow.outcome import Outcome


def render(fixed: Fixed, width: int | None) -> Lines:
    out, after = Lines(width), fixed.after
    out.add(phrases.header(fixed.before), style="bold")
    out.add()
    out.add(phrases.verdict(fixed.before), indent=2, lead="before:", style="bold")
    if after:
        out.add(phrases.verdict(after), indent=2, lead="after: ", style="bold")
    out.add()
    for change in fixed.changes:
        out.add(_change(change), lead="-")
        for summary in change.further:
            out.add(f"{summary[0].lower()}{summary[1:]}.", indent=2, lead="Within that:")
    if fixed.proof:
        out.add()
        _add_proof(out, fixed.proof)
    if after is None:
        return out
    for caution in fixed.cautions:
        out.add(caution, lead="warning:", style="bold yellow")
    out.add(
        f"Wrote {after.path}." if fixed.changes else f"No change helps, so {after.path} is a copy."
    )
    remaining = [finding for finding in after.findings if finding.severity != "note"]
    if remaining:
        out.add()
        out.add("What remains", style="bold")
    for finding in remaining:
        add_finding(out, Outcome(after), replace(finding, command=None))
    return out


def _change(change: Change) -> str:
    if not change.nodes:
        return f"{change.summary}."
    macs = f"{'+' if change.added_macs > 0 else '-'}{scaled(abs(change.added_macs), 'MACs')}"
    names = some([shortened(name, 50) for name in change.nodes], 2)
    return f"{change.summary}: {names} ({macs if change.added_macs else 'no more MACs'})."


def _add_proof(out: Lines, proof: Proof) -> None:
    inputs = counted(proof.trials, "seeded input")
    gap = f"{proof.largest_difference:.2g}, in {proof.output}, whose values reach {proof.largest_value:.3g}"
    if not proof.equal:
        why = (
            f"the result does not run ({proof.failure})"
            if proof.failure
            else f"on {inputs} the results differ by {gap}"
        )
        out.add(
            f"{why}. Nothing was written; please report this.", lead="not equal:", style="bold red"
        )
        return
    measure = (
        f"the largest difference is {gap}"
        if proof.largest_difference
        else "the outputs are identical"
    )
    out.add(
        f"on {inputs} {measure}. That is in floating point, before TIDL quantises.",
        lead="proof:",
        style="bold green",
    )
    if proof.sensitive:
        out.add("The original moves about as much if its inputs are rounded otherwise.", indent=2)
    if proof.guided:
        out.add(
            "Rounding changed what a node picks or rounds to, so what enters each such "
            "node was compared, and both models went on from the same values.",
            indent=2,
        )
    if not proof.outputs_vary:
        out.add(
            "The outputs were the same for every input, so this proves little. Are the weights trained?",
            lead="warning:",
            style="bold yellow",
        )
