"""Estimates the footprint of a leaf whose issue names no file."""

import asyncio

from orchestrator.changes.issues import text_digest
from orchestrator.core.errors import StepFailed
from orchestrator.core.issues import Brief
from orchestrator.core.stored.start import Start
from orchestrator.engine.journal import Place
from orchestrator.leaf.events import Scouted
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.stages import Stage
from orchestrator.pipeline.background import texts_above
from orchestrator.planning.footprint import Footprint
from orchestrator.runs.context import RunContext
from orchestrator.steps.prompts import issue_values
from orchestrator.steps.steps import Question


def unscouted(run: RunContext, record: LeafRecord) -> bool:
    leaf = run.survey.epic.leaves.get(record.id)
    if leaf is None or leaf.footprint is not None:
        return False
    return record.scouting.footprint is None and record.change is None


async def scout(run: RunContext, brief: Brief) -> Scouted:
    """A scout that finds nothing, or fails, leaves it to run alone."""
    leaf = run.survey.epic.leaves[brief.issue.number]
    issue, head = brief.issue, await asyncio.to_thread(run.target.head)
    above = await texts_above(run, issue.number)
    start = Start(head, head, issue.title, issue.body, "small", brief.comments, above=above)
    values = await asyncio.to_thread(issue_values, run.git, issue.number, start)
    at = Place(run.name, issue.number, Stage.SCOUT, "scout")
    try:
        output = (await run.steps.ask(at, Question("scout", head, values, text_digest(issue)))).output
    except StepFailed as error:
        run.tell(issue.number, "warning", error.message)
        output = {"files": [], "size": None}
    found = run.survey.tree.footprint(output["files"])
    scouted = Footprint(found.paths, found.patterns, everything=not (found.paths or found.patterns))
    run.tell(issue.number, "scouted", ", ".join(output["files"]) or "no files found, so it runs alone")
    size = leaf.size if leaf.size_declared else output["size"] or leaf.size
    return Scouted(scouted, output["size"], size)
