"""tidlcheck survey."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from tidlcheck.commands import arguments, output
from tidlcheck.commands.arguments import flag
from tidlcheck.errors import UsageError


@arguments.with_shared_flags
def survey(
    target: arguments.TargetArguments,
    out: Annotated[
        Path | None, flag("-o --output DIR", "A new folder, or one that tidlcheck wrote.")
    ] = None,
) -> int:
    """Write probes for your own copy of TI's tools, whose answers then replace our guesses.

    With --survey FILE and no -o, list where those tools differed from the rules.
    """
    from tidlcheck.commands.survey import report
    from tidlcheck.commands.survey.writing import write_survey
    from tidlcheck.targets.survey.probes import probes_for

    config = target.job(Path("survey"), may_be_later=True).config
    if out is None:
        if config.survey is None:
            raise UsageError("give -o DIR for the probes, or --survey FILE to list its answers")
        chosen = config.target()
        assert chosen.survey is not None
        output.show(report.differences(chosen, chosen.survey, output.width()))
        return output.PASSED
    if config.soc and (config.tidl or config.sdk):  # an earlier survey may be of other tools
        config = replace(config, survey=None)
    chosen = config.target(may_be_later=True)
    if not chosen.release_given:
        raise UsageError("a survey is of one build of TI's tools: give --sdk or --tidl")
    if not (probes := probes_for(chosen.chip.id)):
        raise UsageError(f"the {chosen.chip_name} has no C7x, so there is nothing to ask")
    remarks = write_survey(chosen, probes, out)
    output.show(report.written(chosen, probes, out, remarks, output.width()))
    return output.PASSED
