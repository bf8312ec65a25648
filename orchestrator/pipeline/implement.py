"""The `implement` stage: one agent for a small leaf; a plan, parallel groups and an integrator for a large one."""

import asyncio
from typing import Any

from orchestrator.changes.unfinished import left_in_conflict
from orchestrator.core.concurrency import gather_all
from orchestrator.engine.executor import Answer
from orchestrator.leaf import events
from orchestrator.pipeline.outcomes import require_change
from orchestrator.pipeline.work import Work
from orchestrator.planning.footprint import Tree
from orchestrator.steps.acceptance import MAX_GROUPS

Group = dict[str, Any]

# A footprint that matches more files than this is shown to an agent by its globs.
_LISTED_FILES = 200


async def implement(work: Work) -> tuple[dict[str, Any], str]:
    """The decision trace, and the commit. With no change to land, the leaf stops here."""
    files = _expected_files(work)
    groups: list[Group] = []
    if work.start.size == "large":
        plan = await work.ask("implement/plan", "plan", work.start.commit, {}, files=files, max_groups=MAX_GROUPS)
        groups = disjoint(plan.output["groups"], work.run.survey.tree)
        work.tell("plan", "; ".join(group["title"] for group in groups))
    if len(groups) > 1:
        answer = await _in_groups(work, groups)
    else:
        answer = await _one(work, "implement", groups[0] if groups else None, groups, files)
        work.apply(events.Implemented(_assumptions([answer])))
    await require_change(work, answer.output, answer.commit)
    if work.start.commit != work.start.base:
        conflicts = await asyncio.to_thread(left_in_conflict, work.run.git, work.start.base, work.start.commit)
        await work.refuse_markers(answer.commit, conflicts, redo="implement")
    return answer.output, answer.commit


def disjoint(groups: list[Group], tree: Tree) -> list[Group]:
    """The plan, with groups that could touch one file joined into one."""
    import networkx as nx

    footprints = [tree.footprint(group["files"]) for group in groups]
    overlaps: nx.Graph[int] = nx.empty_graph(len(groups))
    overlaps.add_edges_from((a, b) for a in overlaps for b in range(a) if footprints[a].overlap(footprints[b]))
    return [
        {
            "title": " + ".join(groups[n]["title"] for n in members),
            "detail": "\n\n".join(groups[n]["detail"] for n in members),
            "files": list(dict.fromkeys(file for n in members for file in groups[n]["files"])),
        }
        for members in sorted(map(sorted, nx.connected_components(overlaps)))
    ]


async def _one(work: Work, name: str, group: Group | None, groups: list[Group], files: list[str]) -> Answer:
    start = work.start
    context = {"files": group["files"] if group else files}
    values: dict[str, Any] = {"group": group, "groups": groups, "files": files, "earlier": start.commit != start.base}
    values["absent"] = await asyncio.to_thread(_absent, work, files)
    # The assumptions of an earlier attempt are not this author's.
    values["assumptions"] = ()
    return await work.ask(name, "implement", start.commit, context, group, **values)


async def _in_groups(work: Work, groups: list[Group]) -> Answer:
    numbered = list(enumerate(groups, 1))
    parts = await gather_all(_one(work, f"implement/group-{n}", group, groups, []) for n, group in numbered)
    commit, conflicts = work.start.commit, set[str]()
    for n, part in enumerate(parts, 1):
        joined = await work.join(f"implement/join-{n}", commit, part.commit)
        commit, conflicts = joined.commit, conflicts.union(joined.conflicts)
    changed = await work.advance(commit)
    idle = [(group, part) for group, part in zip(groups, parts, strict=True) if part.commit == work.start.commit]
    reasons = [
        events.Declined(f"{group['title']}: nothing was changed: {part.output['summary']}") for group, part in idle
    ]
    work.apply(events.Implemented(_assumptions(parts)), *reasons)
    if stopping := _stopping(parts):
        return Answer(stopping, commit)
    accounts = [group | {"account": part.output} for group, part in zip(groups, parts, strict=True)]
    values: dict[str, Any] = {"parts": accounts, "conflicts": sorted(conflicts)}
    answer = await work.ask("implement/integrate", "integrate", commit, {"files": changed}, **values)
    await work.refuse_markers(answer.commit, conflicts, redo="implement/integrate")
    work.apply(events.Implemented(_assumptions([*parts, answer])), *reasons)
    if any(part.output.get("changes_behaviour") for part in parts):
        answer = Answer(answer.output | {"changes_behaviour": True}, answer.commit)
    if answer.output.get("outcome") == "already_done" and changed:
        # The integrator found nothing left to do, and the groups' work is the change.
        return Answer(answer.output | {"outcome": "changed"}, answer.commit)
    return answer


def _stopping(parts: list[Answer]) -> dict[str, Any] | None:
    """The groups' answers as one, if they leave the integrator nothing to do. One question holds the whole leaf."""
    for outcome in ("question", "cannot", "already_done"):
        outputs = [part.output for part in parts if part.output.get("outcome") == outcome]
        if outputs and (outcome != "already_done" or len(outputs) == len(parts)):
            questions = dict.fromkeys(output.get("question") or output["summary"] for output in outputs)
            summaries = dict.fromkeys(output["summary"] for output in outputs)
            return {"outcome": outcome, "question": "\n\n".join(questions), "summary": "\n\n".join(summaries)}
    return None


def _assumptions(answers: list[Answer]) -> tuple[str, ...]:
    said = (text.strip() for answer in answers for text in answer.output.get("assumptions", []))
    return tuple(dict.fromkeys(filter(None, said)))


def _expected_files(work: Work) -> list[str]:
    survey = work.run.survey
    planned = survey.epic.leaves.get(work.leaf)
    footprint = (planned and planned.footprint) or work.record.scouting.footprint
    if not footprint:
        return []
    matched = {glob: survey.tree.matching(glob) for glob in footprint.patterns}
    shown = [name for glob, files in matched.items() for name in (files if 0 < len(files) <= _LISTED_FILES else [glob])]
    # A name without a dot stands for a new file and for a new folder. Once is enough.
    return sorted(footprint.paths.union(name for name in shown if name.removesuffix("/**/*") not in footprint.paths))


def _absent(work: Work, names: list[str]) -> list[str]:
    present = set(work.run.git.files(work.start.commit))
    tree = Tree(present)
    return [name for name in names if name not in present and not tree.matching(name)]
