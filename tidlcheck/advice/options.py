"""The search for TI's options that cure findings. `fix`, `script` and `accuracy` share it."""

from collections.abc import Callable, Iterable, Mapping

from tidlcheck.findings.analysis import Analysis, diagnose
from tidlcheck.findings.finding import Finding
from tidlcheck.targets.options import DENIED_NAMES, DENIED_OPERATORS, is_listable
from tidlcheck.tidl.partition.engine import partition

Options = Mapping[str, object]
Proposal = Callable[[Analysis], Options]
_MOST_ROUNDS = 4


def under(analysis: Analysis, options: Options) -> Analysis:
    """The analysis of the same graph with these options added."""
    given = analysis.target.given_options
    if all(name in given and given[name] == value for name, value in options.items()):
        return analysis
    return diagnose(partition(analysis.graph, analysis.target.with_options(options)), analysis.path)


def settled(analysis: Analysis, propose: Proposal) -> tuple[Analysis, Options]:
    """Adds the options that `propose` asks for until it asks for no more. Gives the result and them."""
    added: dict[str, object] = {}
    for _ in range(_MOST_ROUNDS):
        options = propose(analysis)
        changed = under(analysis, options)
        if changed is analysis:
            break
        analysis = changed
        added.update(options)
    return analysis, added


def curing(findings: Iterable[Finding]) -> Options:
    return {name: value for finding in findings for name, value in finding.options.items()}


def denying(analysis: Analysis, findings: Iterable[Finding]) -> Options:
    """The deny list that also keeps the findings' nodes on the CPU."""
    nodes = [n for f in findings for n in f.nodes if analysis.subgraph_of(n) is not None]
    option = next(filter(analysis.target.options.exists, (DENIED_NAMES, DENIED_OPERATORS)), None)
    if option == DENIED_NAMES:
        names = [node.label for node in nodes if is_listable(node.label)]
    else:
        names = [node.op if node.code is None else str(node.code) for node in nodes]
    if not (option and names):
        return {}
    return {option: ",".join(dict.fromkeys((*analysis.partition.context.listed(option), *names)))}
