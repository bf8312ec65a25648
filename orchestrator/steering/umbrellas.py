"""Answers the comments on the epic and its umbrellas. `changes/words_above.py` takes them to the leaves."""

import asyncio
from collections.abc import Sequence

from orchestrator.changes.words_above import remarks
from orchestrator.core.comments import Command, short_digest
from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.issues import marks
from orchestrator.forge.talk import Posted
from orchestrator.leaf.stacks import named
from orchestrator.planning.epic import Umbrella
from orchestrator.runs.context import RunContext
from orchestrator.steering import verbs
from orchestrator.steering.obeying import answer_commands

_PASSED_ON = "passed-on:"


async def answer_umbrella(run: RunContext, umbrella: Umbrella, talk: Sequence[Posted]) -> None:
    async def act(command: Command, _: int) -> str:
        if command.verb == "remember":
            return await verbs.add_rule(run, command)
        if command.verb == "review":
            raise UsageError("`review` is for a person's pull request")
        raise UsageError(
            f"`{command.verb}` acts on one leaf, and #{umbrella.id} is none",
            "Comment on that leaf's issue or pull request.",
        )

    await answer_commands(run, umbrella.id, talk, act)
    await _acknowledge(run, umbrella, talk)


async def _acknowledge(run: RunContext, umbrella: Umbrella, talk: Sequence[Posted]) -> None:
    """One reply to all new remarks, which says whom they reach."""
    keys = (key for posted in talk for key in marks(posted.comment.body) if key.startswith(_PASSED_ON))
    known = {part for key in keys for part in key.removeprefix(_PASSED_ON).split(".")}
    said = [short_digest(comment.id, comment.body.split()) for comment in remarks(talk)]
    if not (new := [digest for digest in said if digest not in known]):
        return
    records = [run.store.get(leaf) for leaf in sorted(umbrella.leaves)]
    done = [record.id for record in records if record.state in ("landed", "closed")]
    parts = []
    if len(done) < len(records):
        parts.append("Each leaf that is still to land has an agent read the comments above first.")
    if done:
        parts.append(
            f"The comments above come too late for {named(done)}. "
            "To change a landed leaf, open a new issue, or comment `/orchestrator revert` on its own."
        )
        run.tell(None, "warning", f"a comment on #{umbrella.id} comes too late for {named(done)}")
    try:
        await asyncio.to_thread(run.forge.comment, umbrella.id, _PASSED_ON + ".".join(new), "\n\n".join(parts))
    except StepFailed as error:
        run.tell(None, "warning", f"the comments on #{umbrella.id} got no reply: {error.message}")
