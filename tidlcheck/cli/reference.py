"""tidlcheck rules, explain and targets."""

from typing import Annotated

from typer import Argument, Option

from tidlcheck.cli import output


def rules(
    operator: Annotated[
        str | None, Argument(metavar="[OP]", help="Such as Conv or CONV_2D.")
    ] = None,
    tidl: Annotated[
        str | None, Option("--tidl", metavar="VERSION", help="Only what holds in this release.")
    ] = None,
    as_page: Annotated[bool, Option("--markdown", help="Print the whole reference page.")] = False,
) -> None:
    """List the operators that TIDL offloads, or the limits of one."""
    from tidlcheck.report import reference
    from tidlcheck.targets.releases import find_release

    release = find_release(tidl)[0] if tidl else None
    if as_page:
        output.show(reference.page().rstrip())
    elif operator:
        output.show(reference.operator_rules(operator.strip(), release, output.width()))
    else:
        output.show(reference.operator_list(release, output.width()))


def explain(
    rule: Annotated[str, Argument(metavar="RULE", help="Such as pool.kernel-stride.")],
) -> None:
    """Say when a rule applies, and what to do about it."""
    from tidlcheck.report import reference
    from tidlcheck.targets.catalogue import find_rule

    output.show(reference.explanation(find_rule(rule), output.width()))


def targets() -> None:
    """List the chips, the releases and their limits."""
    from tidlcheck.report import reference

    output.show(reference.targets())
