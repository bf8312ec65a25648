"""Git, asked from the event loop. A trip to a thread costs far more than an answer that is at hand."""

import asyncio

from orchestrator.git.repository import Git


async def tree_of(git: Git, commit: str) -> str:
    return git.known_tree(commit) or await asyncio.to_thread(git.tree, commit)
