"""Which facts would stop a landing, and which deserve advice. It is pure, and knows no forge."""

from collections.abc import Iterator

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import ForgeSettings, Settings
from orchestrator.forge.examining.facts import ON_EPIC_BRANCH, Access, CiSetUp, Facts, shown
from orchestrator.forge.examining.restrictions import restriction_checks
from orchestrator.forge.protocol import Check
from orchestrator.forge.pulls.ci import Demands, Snapshot, judge
from orchestrator.forge.pulls.values import Rules

_START_A_RUNNER = "Start a runner with the workflows' labels, or turn Actions off in the repository's settings."


def checks_of(facts: Facts, settings: Settings, *, with_advice: bool) -> list[Check]:
    """Advice is what a run need not repeat each time."""
    checks: list[Check] = []
    if facts.access:
        checks += _repository(facts.repo, facts.access)
        checks += _pushing(facts)
    if facts.access and facts.target:
        checks += _merging(facts.target, facts.on_base, settings.forge)
        checks += restriction_checks(facts, facts.target, settings.base)
        checks += _reading_ci(facts, facts.access.credential)
        checks += _namesakes(facts.ci, settings.forge)
        checks += _runners(facts.ci, settings.forge)
        if with_advice:
            checks += _unshown(facts, facts.access)
            checks += _approvals(facts.target, settings)
            checks += _racing_pushes(facts.target)
            checks += _landing_speed(facts.target, facts.access)
    if facts.error:
        checks.append(Check(facts.forge, "failed", *facts.error))
    return checks


def obstacle(access: Access) -> str | None:
    """What leaves nothing else worth looking at."""
    obstacles = {
        "is archived or a mirror": access.is_read_only,
        "has its issues turned off": not access.has_issues,
        "has its pull requests turned off": not access.has_pulls,
    }
    return next(filter(obstacles.get, obstacles), None)


def unattended_job(ci: CiSetUp, settings: ForgeSettings) -> str | None:
    """The one that has waited longest, unless a runner is at work. Time will tell whether there is one."""
    demands = Demands(ignored=settings.ignore_checks)
    binding = [job for job in ci.runners.waiting_s if not demands.ignores(job)]
    return None if ci.runners.is_one_busy else max(binding, key=ci.runners.waiting_s.__getitem__, default=None)


def _repository(repo: str, access: Access) -> Iterator[Check]:
    if access.name_now.lower() != repo.lower():
        detail = f"{repo} is now {access.name_now}, and is used under that name."
        yield Check("repository", "warning", detail, "Update the remote and [forge] repo.")
    if state := obstacle(access):
        yield Check("repository", "failed", f"{repo} {state}", "Change that in its settings.")
    elif access.lacks:
        detail = f"{access.credential} cannot write {', '.join(access.lacks)}"
        yield Check("token", "failed", detail, "Grant it write access.")


def _pushing(facts: Facts) -> Iterator[Check]:
    if other := facts.in_the_way:
        detail = f"{facts.forge} has a branch named `{other}`, so git cannot push `orchestrator/leaf-N` there"
        yield Check("branches", "failed", detail, "Rename or delete that branch.")
    if facts.push_refusal:
        yield Check("pushing", "failed", facts.push_refusal, "Grant write access to the repository's contents.")


def _merging(rules: Rules, on_base: Snapshot, settings: ForgeSettings) -> Iterator[Check]:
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


def _reading_ci(facts: Facts, credential: str) -> Iterator[Check]:
    if said := facts.ci.hides_statuses:
        detail = f"{credential} cannot read commit statuses: {said}"
        yield Check("statuses", "failed", detail, "Let it read Commit statuses.")
    if facts.on_base.is_partial:
        detail = (
            f"{credential} cannot read check runs, as no fine-grained token can. It sees Actions and statuses,"
            " but not other Apps' checks or why a job never started."
        )
        yield Check("checks", "warning", detail, "To see those too, use a GitHub App or a classic token.")
    if facts.ci.hides_runs:
        detail = f"{credential} cannot read workflow runs, so it cannot tell whether CI has started"
        yield Check("Actions", "failed", detail, "Let it read Actions, and write them to run a failed job again.")


def _namesakes(ci: CiSetUp, settings: ForgeSettings) -> Iterator[Check]:
    """Jobs with one name share one status, where either hides the other's result."""
    demands = Demands(ignored=settings.ignore_checks)
    homes: dict[str, str] = {}
    for job in ci.jobs:
        name = job.status_name
        if homes.setdefault(name, job.file) != job.file and not any(map(demands.ignores, (name, job.workflow))):
            detail = f"{homes[name]} and {job.file} both report as `{name}`, so a green one could hide a red one"
            yield Check("workflows", "failed", detail, "Give one of these workflows another `name`.")
            return


def _runners(ci: CiSetUp, settings: ForgeSettings) -> Iterator[Check]:
    job = unattended_job(ci, settings)
    if ci.runners.are_all_offline:
        detail = "the repository has workflows, and the site has no runner online"
        yield Check("runners", "failed", detail, _START_A_RUNNER)
    elif job and ci.runners.waiting_s[job] > settings.check_grace_s:
        detail = f"no runner has taken the job `{job}`, so checks would never end"
        yield Check("runners", "failed", detail, _START_A_RUNNER)
    elif not ci.runners.have_run_a_job:
        yield Check("runners", "warning", "no job has run yet, so nothing shows a runner.", _START_A_RUNNER)


def _unshown(facts: Facts, access: Access) -> Iterator[Check]:
    """What the credential may not do or see, though a run can do without."""
    forge, credential = facts.forge, access.credential
    if access.lacks:
        return
    if access.lacks_extras is None:
        detail = f"{forge} does not show whether {credential} may write Actions and Workflows"
        yield Check("token", "warning", detail, "If it is a job's own token, it also starts no checks: use an App.")
    elif access.lacks_extras:
        remedy = "Grant that too: Actions to run a failed job again, Workflows to change .github/workflows/."
        yield Check("token", "warning", f"{credential} cannot write {', '.join(access.lacks_extras)}", remedy)
    else:
        yield Check("token", "ok", f"{credential} may write to {facts.repo}")
    if facts.leaf.hides_restrictions:
        detail = f"{forge} does not show {credential} whether a rule forbids pushing `orchestrator/leaf-N`"
        yield Check("rules", "warning", detail, "An administrator's token would see it before any agent is paid.")
    if not access.tells_writers:
        detail = f"{forge} does not tell {credential} who may write, so only its owner's posts are trusted"
        yield Check("trust", "warning", detail, "Name people in [forge] trusted, or use an administrator's token.")


def _approvals(rules: Rules, settings: Settings) -> Iterator[Check]:
    branch = shown(rules.branch)
    if not (needed := max(rules.approvals, int(rules.names_approvers))):
        return
    detail = f"each leaf needs {needed} to land on {branch}, and nobody can approve their own"
    yield Check("approvals", "warning", detail, f"Use `wave --watch`, or {ON_EPIC_BRANCH} for one in all.")
    if rules.dismissing and settings.limits.stack_depth:
        detail = f"`{rules.dismissing}` on {branch} lets each landing dismiss the approval of the next leaf in a stack"
        remedy = f"Approve a stack one leaf at a time under `wave --watch`, lift that rule, or {ON_EPIC_BRANCH}."
        yield Check("stacks", "warning", detail, remedy)


def _racing_pushes(rules: Rules) -> Iterator[Check]:
    branch = shown(rules.branch)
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


def _landing_speed(rules: Rules, access: Access) -> Iterator[Check]:
    branch = shown(rules.branch)
    cost = "CI tests one leaf at a time, whatever `merge_depth` is: 20 leaves with 15 minutes of CI take 5 hours"
    if rules.up_to_date and access.has_queues and not rules.queue:
        remedy = f"Give {branch} a merge queue in place of that rule"
        remedy += "." if branch.startswith("orchestrator/") else f", or {ON_EPIC_BRANCH}."
        yield Check("landing speed", "warning", f"{branch} wants branches up to date, so {cost}", remedy)
    elif rules.queue_builds == 1:
        remedy = "Raise the queue's build concurrency to `merge_depth`, which is 3 by default."
        yield Check("landing speed", "warning", f"the queue of {branch} builds one entry at a time, so {cost}", remedy)
