"""The leaf pipeline: pin, implement, gates, review and fix, hand off. Running it again from the top resumes it."""

import asyncio

from msgspec.structs import asdict, replace

from orchestrator.core.issues import Brief, Issue
from orchestrator.engine.journal import Place, Step
from orchestrator.leaf.record import Change, Restart, Start
from orchestrator.pipeline.defer import hand_off
from orchestrator.pipeline.gates import until_green
from orchestrator.pipeline.implement import implement
from orchestrator.pipeline.repair import repair
from orchestrator.pipeline.review import review_and_fix
from orchestrator.pipeline.scout import scout, unscouted
from orchestrator.pipeline.work import Work
from orchestrator.runs import branches
from orchestrator.runs.gating import green_head
from orchestrator.runs.proposals import propose
from orchestrator.runs.stopping import Held, read_issue, text_digest
from orchestrator.steps.history import message


async def take_up(work: Work, *, merging: bool) -> None:
    """Do what this leaf needs a lane for. `merging` says whether this process will also land it."""
    run, row = work.run, work.row
    brief = await read_issue(run, row.id)
    if not row.change:
        refuse_untrusted(brief.issue, row.approved)
    if unscouted(run, row):
        await work.enter("scout")
        work.update(**await scout(run, brief), state="waiting", stage="", owner=None, lane=None, lease=None)
        return

    async def pin(_: Step) -> Start:
        return await asyncio.to_thread(_pin, work, brief, await green_head(run, row.id))

    await work.begin(await run.journal.step(Place(run.name, row.id, "implement", "start"), None, Start, pin))
    change = await (repair(work, row.change, row.repair) if row.change and row.repair else _develop(work))
    await hand_off(work, change, merging=merging)


def refuse_untrusted(issue: Issue, approved: tuple[str, ...]) -> None:
    if not issue.trusted and (key := f"untrusted:{text_digest(issue)}") not in approved:
        raise Held({key: "its text is by someone without write access, so read it before an agent does"})


async def _develop(work: Work) -> Change:
    start = work.start
    work.commit = start.commit
    await work.enter("implement")
    trace, commit = (start.trace, start.commit) if start.implemented else await implement(work)
    commit = await until_green(work, "gates", commit)
    change = Change(start.base, commit, text_digest(Issue(work.leaf, start.title, start.body)), trace)
    draft = replace(work.row, change=change)
    url = await work.run.steps.once(work.place("propose"), commit, str, lambda: propose(work.run, draft, draft=True))
    work.update(url=url)
    return replace(change, commit=await review_and_fix(work, commit))


def _pin(work: Work, brief: Brief, head: str) -> Start:
    """The base and the issue's text. Work that is already on the leaf's branch is taken over, not done again."""
    run, git, row = work.run, work.run.git, work.row
    start = Start(head, head, brief.issue.title, brief.issue.body, row.size, brief.comments)
    restart = row.restart or Restart(branches.head(git, row) or run.target.published(row.branch), implemented=True)
    if not restart.commit:
        return start
    base = git.merge_base(head, restart.commit)
    if git.tree(base) == git.tree(restart.commit):
        return start
    if not restart.implemented and base != head and not (merged := git.merge(restart.commit, head)).conflicts:
        joined = git.commit(merged.tree, [restart.commit, head], message(run.number, row.id, start.title))
        return replace(start, commit=run.steps.keep(row.id, joined))
    return replace(start, base=base, **asdict(restart))
