"""Trusted people's comments on the epic and its umbrellas. Each counts as a comment on every leaf below."""

import asyncio
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from orchestrator.core.comments import needs_reading, prose
from orchestrator.core.issues import Brief, Comment, is_our_post
from orchestrator.forge.protocol import Forge
from orchestrator.forge.talk import Posted, Talks
from orchestrator.planning.epic import Epic
from orchestrator.runs.context import RunContext

# What is left of a command such as `/orchestrator skip #3`.
_ONLY_NUMBERS = re.compile(r"(?:#\d+[\s,]*)+")


async def with_words_above(run: RunContext, brief: Brief) -> Brief:
    """Read afresh, since a feed may lag."""
    epic, leaf = run.survey.epic, brief.issue.number
    talks = await asyncio.to_thread(talks_on, run.forge, _umbrellas_above(epic, leaf))
    return replace(brief, comments=(*words_above(epic, leaf, talks), *brief.comments))


def words_above(epic: Epic, leaf: int, talks: Mapping[int, Sequence[Posted]]) -> list[Comment]:
    """They have no id, so they command nothing on the leaf."""
    words = []
    for number in _umbrellas_above(epic, leaf):
        place = f"(Written on #{number}, of which this issue is a part. It may be about another part.)"
        words += [Comment(each.author, f"{place}\n\n{prose(each.body)}") for each in remarks(talks.get(number, ()))]
    return words


def remarks(talk: Sequence[Posted]) -> list[Comment]:
    """The comments that an agent has to read."""
    peoples = (posted.comment for posted in talk if not is_our_post(posted.comment.body))
    return [each for each in peoples if needs_reading(each.body) and not _ONLY_NUMBERS.fullmatch(prose(each.body))]


def talks_on(forge: Forge, umbrellas: Collection[int]) -> dict[int, list[Posted]]:
    """Blocking."""
    if not umbrellas:
        return {}
    if isinstance(forge, Talks):
        return forge.talks(dict.fromkeys(umbrellas, ()))
    return {number: [Posted(number, comment) for comment in forge.brief(number).comments] for number in umbrellas}


def _umbrellas_above(epic: Epic, leaf: int) -> list[int]:
    """The outermost first. A single issue is its own epic, and has none."""
    return [each.id for each in reversed(epic.umbrellas.values()) if leaf in each.leaves and each.id != leaf]
