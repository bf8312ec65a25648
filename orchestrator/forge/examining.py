"""The checks before a run that are the same on every forge with a server."""

from collections.abc import Iterator

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import ForgeSettings
from orchestrator.forge.protocol import Check
from orchestrator.forge.pulls.ci import Snapshot, judge
from orchestrator.forge.pulls.values import Rules
from orchestrator.forge.remote import TokenRemote

ON_EPIC_BRANCH = 'set [forge] target = "epic-branch"'
# No number is known here, so a name of each kind stands for all.
LEAF, EPIC = "orchestrator/leaf-0", "orchestrator/epic-0"


def shown(branch: str) -> str:
    return branch.removesuffix("0") + "N" if branch in (LEAF, EPIC) else branch


def pushing(remote: TokenRemote, head: str) -> Iterator[Check]:
    if other := remote.in_the_way(LEAF):
        detail = f"{remote.forge} has a branch named `{other}`, so git cannot push `orchestrator/leaf-N` there"
        yield Check("branches", "failed", detail, "Rename or delete that branch.")
    try:
        remote.try_push(LEAF, head)
    except UsageError as error:
        yield Check("pushing", "failed", error.message, "Grant write access to the repository's contents.")


def merging(rules: Rules, on_base: Snapshot, settings: ForgeSettings) -> Iterator[Check]:
    branch = shown(rules.branch)
    try:
        way = ", through its merge queue" if rules.queue else ""
        yield Check("merging", "ok", f"{rules.method(settings.merge_method)} into {branch}{way}")
    except UsageError as error:
        yield Check("merging", "failed", error.message, error.hint)
    if rules.merges_by_bypass and (unseen := rules.unseen_by_bypass(on_base, settings.ignore_checks)):
        detail = f"only a bypass lets this token merge into {branch}, and that would also pass {' and '.join(unseen)}"
        yield Check("merging", "failed", detail, f"Use a token that needs no bypass, or {ON_EPIC_BRANCH}.")
    names = ", ".join(sorted({name for name, _ in rules.checks}.union(rules.check_patterns)))
    yield Check("required checks", "ok", names or "none, so every check that appears must pass")
    if red := judge(on_base, rules.demands(on_base, settings.ignore_checks), {}).failed:
        names = ", ".join(dict.fromkeys(f"`{check.name}`" for check in red))
        remedy = "The run stops if a pull request fails it too. Mend it, or name it in [forge] ignore_checks."
        yield Check("CI", "warning", f"the base is red in {names}.", remedy)


def dismissing(branch: str, rule: str, when: str) -> Check:
    """For a rule by which a stacked pull request loses its approval when it is moved onto the target."""
    detail = f"`{rule}` on {shown(branch)} makes each landing dismiss the approval of the next leaf in a stack{when}"
    remedy = f"Approve a stack one leaf at a time under `wave --watch`, lift that rule, or {ON_EPIC_BRANCH}."
    return Check("stacks", "warning", detail, remedy)


def advice(rules: Rules) -> Iterator[Check]:
    branch = shown(rules.branch)
    if needed := max(rules.approvals, int(rules.names_approvers)):
        detail = f"each leaf needs {needed} to land on {branch}, and nobody can approve their own"
        yield Check("approvals", "warning", detail, f"Use `wave --watch`, or {ON_EPIC_BRANCH} for one in all.")
    if rules.queue or rules.up_to_date:
        guard = "its merge queue checks" if rules.queue else "its up-to-date rule refuses"
        yield Check("racing pushes", "ok", f"{guard} a merge onto a {branch} that has just moved")
    else:
        known = "has no" if rules.up_to_date is False else "shows this token no"
        detail = (
            f"{branch} {known} up-to-date rule or merge queue, so someone's push in the instant of merging"
            " is detected afterwards, not prevented"
        )
        yield Check("racing pushes", "warning", detail, "Require branches to be up to date before merging.")
