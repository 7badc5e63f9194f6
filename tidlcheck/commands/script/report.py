"""What `tidlcheck script` prints."""

from dataclasses import replace

from tidlcheck.commands.script.writing import Script
from tidlcheck.findings.verdict import verdict_on
from tidlcheck.formats import next_steps, phrases, text
from tidlcheck.formats.lines import Lines
from tidlcheck.workflow.outcome import Outcome


def render(script: Script, outcome: Outcome, width: int | None) -> Lines:
    if script.passes:
        outcome = replace(outcome, analysis=outcome.analysis.without_commands())
    out = text.render(outcome, width=width)
    out.add()
    if script.obstacle:
        out.add(f"Nothing was written, since {script.obstacle}.", style="bold red")
        return out
    out.add("That is the check with the script's own options:")
    for name, choice in script.choices.items():
        entry = phrases.options_to_paste({name: choice.value})
        out.add(f"{entry}  # {choice.why}", indent=2, wrap=False)
    for remark in script.remarks:
        out.add(remark, lead="note:", style="bold yellow")
    if not script.passes:
        verdict = f"{verdict_on(script.analysis)}. Fix that first, and run this on the result."
        out.add(verdict, lead="warning:", style="bold red")
    add_next_steps(out, script)
    return out


def add_next_steps(out: Lines, script: Script) -> None:
    out.add(
        f"Wrote {script.folder}. Copy it to the machine that has TI's tools, and in their Python run:"
    )
    out.add(next_steps.compile_command(script.folder), indent=2, wrap=False)
    if not script.analysis.target.is_for_pc:
        out.add("Then copy it to the board, and run `python3 run.py` in it. At a desk, add --cpu.")
