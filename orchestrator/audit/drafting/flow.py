"""From a goal to leaves, and from those to issues. Showing a draft pays once, and filing it pays nothing."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from orchestrator.audit import filing
from orchestrator.audit.diagnosis import causes_of
from orchestrator.audit.drafting import checks, issues
from orchestrator.audit.drafting.records import Goal, Shown
from orchestrator.audit.panel import Panel, open_panel
from orchestrator.audit.records import Cause, Task
from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.settings import Project
from orchestrator.forge.protocol import Forge
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.planning.epic import parse_epic
from orchestrator.planning.footprint import Tree
from orchestrator.runs.context import Listener

# The goal is quoted in each leaf's issue. A longer text belongs in an issue of its own, for `--from`.
MOST_GOAL_CHARS = 6000
_MOST_ANSWERS = 3


@dataclass(frozen=True)
class Drafted:
    shown: Shown
    tree: Tree


async def draft(project: Project, listener: Listener, text: str | None, source: str | None, *, file: bool) -> Drafted:
    """Of the goal `text`, or of the issue `source`."""
    git = Git(project.root)
    forge = open_forge(project, git)
    goal = await asyncio.to_thread(_read_issue, forge, source) if source else _typed(text or "")
    commit = await asyncio.to_thread(lambda: forge.target(None).head())
    tree = Tree(await asyncio.to_thread(git.files, commit))
    async with open_panel(project, git, forge, listener, ["diagnose"], "draft") as panel:
        await panel.begin(f"draft-{goal.id}", commit)
        fact = f"draft:{goal.id}"
        shown = panel.journal.fact(fact, Shown)
        filed = await asyncio.to_thread(forge.filed, issues.prefix(goal))
        if filed and not shown:
            return Drafted(issues.read_back(goal, commit, filed), tree)
        if shown and shown.epic and filed:
            return Drafted(shown, tree)
        if shown and file and not filed and goal.issue and shown.goal != goal:
            raise UsageError(f"#{goal.issue} has changed since its draft was shown", "Draft it again, then file that.")
        if not (shown and (file or filed)):
            await asyncio.to_thread(_require_no_children, forge, goal)
            shown = Shown(goal, commit, await _diagnose(panel, goal, tree))
            panel.journal.set_fact(fact, shown)
        if file:
            shown = await _file(panel, forge, shown, tree)
            panel.journal.set_fact(fact, shown)
        return Drafted(shown, tree)


def _typed(text: str) -> Goal:
    if not text.strip():
        raise UsageError("the goal is empty", 'Say what should change: orchestrator draft "Drop the old date format".')
    if len(text) > MOST_GOAL_CHARS:
        hint = "Put it in an issue, and run `orchestrator draft --from N`."
        raise UsageError(f"the goal has {len(text):,} characters, and {MOST_GOAL_CHARS:,} is the most", hint)
    return Goal(text.strip())


def _read_issue(forge: Forge, source: str) -> Goal:
    number = parse_epic(source, forge.repo)
    issue = forge.issues([number]).get(number)
    if not issue or issue.is_pull_request:
        raise UsageError(f"#{number} is no issue", "Check its number.")
    if issue.state != "open":
        raise UsageError(f"#{number} is closed", "Reopen it first.")
    if not issue.trusted:
        # Its leaves would be ours, and so instruct agents.
        hint = "Read it, and give `draft` the goal in your own words."
        raise UsageError(f"the author of #{number} may not instruct an agent", hint)
    comments = [f"{comment.author} comments: {comment.body}" for comment in forge.brief(number).comments]
    return Goal("\n\n".join([issue.title or f"#{number}", issue.body, *comments]).strip(), number)


def _require_no_children(forge: Forge, goal: Goal) -> None:
    if not goal.issue:
        return
    children = forge.issues(forge.issues([goal.issue])[goal.issue].children).values()
    if at_work := [f"#{child.number}" for child in children if child.state == "open" and not child.deferred]:
        hint = "New leaves would repeat their work. Draft one of them instead."
        raise UsageError(f"#{goal.issue} is an epic already, of {', '.join(at_work)}", hint)


async def _diagnose(panel: Panel, goal: Goal, tree: Tree) -> Cause:
    context = {"findings": [goal.finding.claim]}
    refused: list[dict[str, object]] = []
    for number in range(1, _MOST_ANSWERS + 1):
        values = {**context, "goal": goal.text, "goal_id": goal.id, "refused": refused}
        causes = (await panel.ask(f"diagnose-{number}", "diagnose", "draft", context, values))["causes"]
        try:
            leaves = checks.ordered_leaves(causes)
            # An agent program may not know `new_files`. Once it has been told, its word that a file is right stands.
            if refused and not any("new_files" in leaf for leaf in leaves):
                leaves = [{**leaf, "new_files": leaf["files"]} for leaf in leaves]
            checks.check_files(leaves, tree)
        except checks.BadDraft as why:
            panel.tell("warning", f"a draft was refused. {why}")
            refused.append({"causes": causes, "why": str(why)})
            continue
        detail = "\n\n".join(cause["detail"] for cause in causes)
        whole = {"title": goal.title, "detail": detail, "finding_ids": [goal.id], "leaves": leaves}
        [cause], _ = causes_of([whole], [goal.finding], tree)
        return cause
    panel.journal.retire(panel.journal.steps(panel.name))
    message = f"none of {_MOST_ANSWERS} drafts held, and nothing was filed. The last: {refused[-1]['why']}"
    raise StepFailed(message, "Reword the goal, or run the same command to ask anew.")


async def _file(panel: Panel, forge: Forge, shown: Shown, tree: Tree) -> Shown:
    tasks: tuple[Task, ...] = shown.cause.tasks
    leaves, only_ordered = filing.in_order(tasks, issues.leaves(shown), tree)
    epic = shown.goal.issue or await asyncio.to_thread(forge.file, issues.epic(shown))
    numbers = await filing.file_leaves(panel, forge, epic, leaves, only_ordered)
    return replace(shown, epic=epic, issues=tuple(numbers))
