"""The reason given to the nodes of groups that the subgraph limit drops."""

from collections.abc import Sequence

from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.results import Group
from tidlcheck.tidl.rulebook.judge import Reason


def beyond_limit(
    groups: Sequence[Group], kept: Sequence[Group], target: Target
) -> dict[int, Reason]:
    most = target.options.number("max_num_subgraphs")
    text = (
        f"The accepted nodes form {len(groups)} groups, and TIDL keeps {most} (max_num_subgraphs)."
    )
    reason = Reason("partition.subgraph-limit", text)
    firsts = {members[0].index for members in kept}
    return {
        n.index: reason for members in groups if members[0].index not in firsts for n in members
    }
