"""The checks before a run that are the same on every forge with a server."""

from collections.abc import Iterator

from orchestrator.core.errors import UsageError
from orchestrator.forge.ci import Demands, Snapshot, judge
from orchestrator.forge.protocol import Check
from orchestrator.forge.remote import TokenRemote

ON_EPIC_BRANCH = 'set [forge] target = "epic-branch"'
# No number is known here, so a name of each kind stands for all.
LEAF, EPIC = "orchestrator/leaf-0", "orchestrator/epic-0"


def pushing(remote: TokenRemote, head: str) -> Iterator[Check]:
    if other := remote.in_the_way(LEAF):
        detail = f"{remote.forge} has a branch named `{other}`, so git cannot push `orchestrator/leaf-N` there"
        yield Check("branches", "failed", detail, "Rename or delete that branch.")
    try:
        remote.try_push(LEAF, head)
    except UsageError as error:
        yield Check("pushing", "failed", error.message, "Grant write access to the repository's contents.")


def red_base(snapshot: Snapshot, demands: Demands) -> Iterator[Check]:
    if red := judge(snapshot, demands, {}).failed:
        names = ", ".join(dict.fromkeys(f"`{check.name}`" for check in red))
        remedy = "The run stops if a pull request fails it too. Mend it, or name it in [forge] ignore_checks."
        yield Check("CI", "warning", f"the base is red in {names}.", remedy)


def approvals(needed: int, branch: str) -> Iterator[Check]:
    if needed:
        detail = f"each leaf needs {needed} to land on {branch}, and nobody can approve their own"
        yield Check("approvals", "warning", detail, f"Use `wave --watch`, or {ON_EPIC_BRANCH} for one in all.")
