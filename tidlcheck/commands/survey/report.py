"""What `survey` prints: the folder that it wrote, or where the tools differed from the rules."""

from collections.abc import Sequence
from pathlib import Path

from tidlcheck.base.words import counted, for_shell, some
from tidlcheck.commands.survey.writing import minutes_for
from tidlcheck.formats.lines import Lines
from tidlcheck.formats.next_steps import on_tis_machine
from tidlcheck.targets.survey.answers import FILE_NAME, Answer, read_survey
from tidlcheck.targets.survey.inference import answered_in
from tidlcheck.targets.survey.observed import Observed
from tidlcheck.targets.survey.probes import Probe
from tidlcheck.targets.target import Target
from tidlcheck.version import __version__

_OUTCOMES = {"stops": "stops", "wrong": "wrong values"}


def written(
    target: Target, probes: Sequence[Probe], folder: Path, remarks: Sequence[str], width: int | None
) -> Lines:
    out = Lines(width)
    out.add(f"Wrote {counted(len(probes), 'probe')} for {target.name} to {folder}.", style="bold")
    for remark in filter(None, (target.tools_advice, *remarks)):
        out.add(remark)
    out.add(
        f"They hold none of your models. TI's tools should need about {minutes_for(probes)} minutes."
    )
    out.add(on_tis_machine(folder / "survey.py"), lead="next:", style="green", wrap=False)
    check = for_shell(["tidlcheck", "MODEL", "--survey", str(folder / FILE_NAME)])
    out.add(check, lead="then:", style="green", wrap=False)
    return out


def differences(target: Target, observed: Observed, width: int | None) -> Lines:
    """Fit for a bug report: it holds nothing of the user's."""
    survey = read_survey(observed.path)
    rows = []
    for probe, answer in answered_in(survey):
        expected = probe.on(target.named.id).answer
        if probe.id in observed.unexplained or not probe.agrees(answer, expected):
            how = "unexplained" if probe.id in observed.unexplained else "explained"
            rows.append([probe.id, _in_words(probe, expected), _in_words(probe, answer), how])
    out = Lines(width)
    out.add(f"Survey of {target.name}, read by tidlcheck {__version__}", style="bold")
    out.add(
        f"{observed.answered} of {counted(observed.asked, 'probe')} are answered. "
        f"Other than our rules for {target.named.id} expect: {len(rows)}. "
        f"Explained by no rule: {len(observed.unexplained)}."
    )
    if target.release.id != target.named.id:
        out.add(f"Those for {target.release.id} fit far better, so they are the base.")
    if rows:
        out.add()
        out.table([["probe", "expected", "observed", ""], *rows], indent=0)
    return out


def _in_words(probe: Probe, answer: Answer) -> str:
    outcome = _OUTCOMES.get(answer.outcome)
    if outcome and not answer.offloaded:
        return outcome
    nodes = zip(probe.nodes, probe.operators, strict=True)
    on_cpu = list(dict.fromkeys(op for name, op in nodes if name not in answer.offloaded))
    place = f"{some(on_cpu, 2)} on the CPU" if on_cpu else "offloaded"
    return f"{place}, {outcome}" if outcome else place
