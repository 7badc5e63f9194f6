"""tidlcheck log."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from tidlcheck.commands import output
from tidlcheck.commands.arguments import TextOrJson


def log(
    file: Annotated[Path, Argument(metavar="FILE", help="What a compile, or a board, printed.")],
    form: TextOrJson = "text",
) -> int:
    """Explain a log: the release, how far it got, and each cause with its remedy.

    The exit status is 1 if it shows a failure, or a compile that is not seen to finish.
    """
    from tidlcheck.commands.log import report
    from tidlcheck.commands.log.reading import read_log

    runs = read_log(file)
    if form == "json":
        output.show_json(report.data(runs))
    else:
        output.show(report.render(str(file), runs, output.width()))
    return output.PASSED if all(run.passes for run in runs) else output.FAILED
