"""tidlcheck rules, explain and targets."""

from typing import Annotated

from typer import Argument

from tidlcheck.commands import output
from tidlcheck.commands.arguments import SurveyFile, flag
from tidlcheck.errors import UsageError


def rules(
    operator: Annotated[
        str | None, Argument(metavar="[OP]", help="Such as Conv or CONV_2D.")
    ] = None,
    soc: Annotated[str | None, flag("--soc CHIP", "Such as am62a.")] = None,
    tidl: Annotated[str | None, flag("--tidl VERSION", "The version of TI's tools.")] = None,
    sdk: Annotated[str | None, flag("--sdk VERSION", "The board's SDK or image.")] = None,
    survey: SurveyFile = None,
    verbose: Annotated[
        bool, flag("-v --verbose", "Also list every row, with its evidence.")
    ] = False,
    as_page: Annotated[bool, flag("--markdown", "Print the whole reference page.")] = False,
) -> None:
    """List the operators that TIDL offloads, or say what one may look like."""
    from tidlcheck.commands.reference import report
    from tidlcheck.targets.chips import chips
    from tidlcheck.targets.sdks import chip_of, sdks_named
    from tidlcheck.targets.target import resolve_target

    soc = soc or (chip_of(sdk) if sdk else None)
    any_chip = sdks_named(sdk)[0].chips[0] if sdk else next(iter(chips()))
    target = resolve_target(soc if soc or survey else any_chip, tidl, sdk=sdk, survey=survey)
    if survey:
        soc, tidl = target.chip.id, target.version
    width = output.width()
    if as_page:
        output.show(report.page().rstrip())
    elif operator:
        assumed = [flag for flag, value in (("--soc", soc), ("--tidl", tidl or sdk)) if not value]
        output.show(
            report.operator_rules(operator.strip(), target, assumed, width, verbose=verbose)
        )
    else:
        release = target.release if tidl or sdk else None
        output.show(report.operator_list(release, target if soc else None, width))


def explain(
    words: Annotated[
        list[str],
        Argument(metavar="RULE", help="Such as pool.kernel-stride, or the text of TI's message."),
    ],
    verbose: Annotated[
        bool, flag("-v --verbose", "Give each condition, with its evidence.")
    ] = False,
) -> None:
    """Say when a rule applies, and what to do about it."""
    from tidlcheck.commands.log.messages import harmless_in, rules_for_message
    from tidlcheck.commands.reference import report
    from tidlcheck.targets.catalogue import find_rule
    from tidlcheck.tidl.rulebook.describe import operators

    text = " ".join(" ".join(words).split())
    if harmless := harmless_in(text.lower()):
        output.show(f'"{harmless[0]}" is harmless: it {harmless[1]}.')
        return
    if text.lower() in (known.name.lower() for known in operators()):
        raise UsageError(f"{text} is an operator, not a rule: see `tidlcheck rules {text}`")
    found = rules_for_message(text) if " " in text else [text]
    if not found:
        raise UsageError(
            "that is no rule, and no message of TI's that is known; `tidlcheck check` on the model names the cause"
        )
    for place, rule in enumerate(found):
        if place:
            output.show("")
        output.show(report.explanation(find_rule(rule), output.width(), verbose=verbose))


def targets() -> None:
    """List the chips, the SDKs and their tools, the releases, and their limits."""
    from tidlcheck.commands.reference import report

    output.show(report.targets())
