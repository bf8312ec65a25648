"""What agents are told beside the issue: the text of its epic, and what its blockers landed."""

import asyncio
import re
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from orchestrator.core.issues import titled
from orchestrator.core.stored.start import Background, Start
from orchestrator.forge.text import fit
from orchestrator.git.repository import Git
from orchestrator.leaf.record import LeafRecord
from orchestrator.pipeline.work import Work
from orchestrator.runs.context import RunContext
from orchestrator.views import posts

# About 5,000 tokens, sent with every call of every leaf.
_EPIC_CHARS = 20_000
# A leaf may need a whole umbrella of others.
_BLOCKERS = 20
_BLOCKER_CHARS = 1500
_TRAILER = re.compile(r"^Orchestrator-\w+: .*\n?", re.MULTILINE)

_umbrella_texts: WeakKeyDictionary[RunContext, dict[tuple[int, str], str]] = WeakKeyDictionary()
"""By number and identity, so that the leaves of a run share one warning."""


async def with_background(work: Work, start: Start) -> Start:
    run = work.run
    above = await texts_above(run, work.leaf)
    needed = [run.store.get(number) for number in work.record.needs]
    blockers = await asyncio.to_thread(_blockers, run.git, needed)
    under = [record for record in needed if record.id in work.record.stands_on and not record.stands]
    reviewed = [Background(record.id, fit(_what_waits(record), _BLOCKER_CHARS)) for record in under if record.change]
    return replace(start, above=above, blockers=(*reviewed, *blockers))


async def texts_above(run: RunContext, leaf: int) -> tuple[Background, ...]:
    """The texts of the epic and of the umbrellas above a leaf, the outermost first."""
    umbrellas = reversed(run.survey.epic.umbrellas.values())
    numbers = [umbrella.id for umbrella in umbrellas if leaf in umbrella.leaves and umbrella.id != leaf]
    texts = _read_umbrellas(run, numbers)
    return tuple(Background(number, texts[number]) for number in numbers if texts.get(number))


def _read_umbrellas(run: RunContext, numbers: list[int]) -> dict[int, str]:
    """As of the last look at the epic."""
    known, texts = _umbrella_texts.setdefault(run, {}), {}
    for issue in filter(None, map(run.survey.reader.issue, numbers)):
        number, key = issue.number, (issue.number, issue.identity)
        if key in known:
            texts[number] = known[key]
            continue
        text = titled(issue.title, issue.body).strip()
        if not issue.trusted:
            text = ""
            run.tell(None, "warning", f"agents are not given #{number}'s text: it is by someone without write access")
        elif len(text) > _EPIC_CHARS:
            run.tell(
                None,
                "warning",
                f"agents get only the start and end of #{number}: it is over {_EPIC_CHARS:,} characters",
            )
        texts[number] = known[key] = fit(text, _EPIC_CHARS)
    return texts


def _blockers(git: Git, needed: list[LeafRecord]) -> tuple[Background, ...]:
    """The latest to land are told in full, and the others by their titles."""
    done = [record for record in needed if record.stands or record.said.already_done]
    done.sort(key=lambda record: -record.on_target.written_at)
    told = [Background(record.id, fit(_what_landed(git, record), _BLOCKER_CHARS)) for record in done[:_BLOCKERS]]
    return (*told, *(Background(record.id, record.title) for record in done[_BLOCKERS:]))


def _what_waits(record: LeafRecord) -> str:
    """For a leaf that this one stands on."""
    return f"{record.title}\n\n{posts.commit_body(record)}\n\nIt changed: {', '.join(record.touched)}"


def _what_landed(git: Git, record: LeafRecord) -> str:
    if record.said.already_done:
        return f"{record.title}\n\nIt needed no change: {record.said.already_done.claim}"
    if not record.on_target.commit or not git.resolve(record.on_target.commit):
        return record.title
    message = git.message(record.on_target.commit)
    files = record.touched or git.changed(git.full_id(f"{record.on_target.commit}^"), record.on_target.commit)
    return f"{_TRAILER.sub('', message).strip()}\n\nCommit {record.on_target.commit[:12]} changed: {', '.join(files)}"
