"""Finds the answer to an author's question, and has the leaf go on from its edits."""

import asyncio
from collections import Counter

from orchestrator.changes import branches
from orchestrator.changes.issues import text_digest
from orchestrator.changes.kept_worktree import give_back_worktree
from orchestrator.core.comments import prose
from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Brief
from orchestrator.engine.journal import digest
from orchestrator.leaf import events
from orchestrator.leaf.record import AuthorQuestion, LeafRecord, Restart
from orchestrator.runs.context import RunContext


def comment_digests(brief: Brief) -> tuple[str, ...]:
    return tuple(digest([comment.author, comment.body.split()])[:16] for comment in brief.comments)


def answer_in(brief: Brief, question: AuthorQuestion) -> str:
    """The trusted comments that came after the question."""
    seen, later = Counter(question.seen), []
    for comment, key in zip(brief.comments, comment_digests(brief), strict=True):
        seen[key] -= 1
        if seen[key] < 0 and (said := prose(comment.body)):
            later.append(said)
    return "\n\n".join(later)


async def answer_for_replay(run: RunContext, record: LeafRecord, note: str | None, *, required: bool) -> str:
    """The note and the later comments. Without an answer, the author would be paid to ask again."""
    brief, question = await asyncio.to_thread(run.forge.brief, record.id), record.said.questions[-1]
    answer, note = answer_in(brief, question), (note or "").strip()
    if f"\n\n{note}\n\n" not in f"\n\n{answer}\n\n":
        answer = f"{answer}\n\n{note}".strip()
    if not answer and brief.issue.trusted and text_digest(brief.issue) != question.issue:
        return "The issue has been edited since."
    if required and not answer:
        raise UsageError(
            f"#{record.id} waits for an answer: {question.text}",
            'Give it with --note "…", or in a comment on the issue.',
        )
    return answer


def going_on(run: RunContext, record: LeafRecord, wishes: events.Wishes) -> events.Rewound:
    """The next author starts from the branch, with whatever a person has added to it. Blocking."""
    tip = branches.head(run.git, record)
    theirs = branches.persons_work(run, record, ever=False)
    return events.Rewound(wishes, tip, 1, Restart(theirs or tip))


async def take_up_if_answered(run: RunContext, record: LeafRecord) -> None:
    """Free a leaf whose question has been answered in a comment."""
    if not record.question:
        return
    brief = await asyncio.to_thread(run.forge.brief, record.id)
    if not (answer := answer_in(brief, record.said.questions[-1])):
        return
    await give_back_worktree(run, record)
    event = await asyncio.to_thread(going_on, run, record, events.Wishes(answer=answer))
    with run.journal.db.transaction():
        if run.store.get(record.id) != record:
            return
        run.store.retire_work(record.id)
        run.store.apply(record.id, event)
    run.tell(record.id, "replay", f"its question was answered: {answer}")
