"""`/orchestrator review` in a trusted person's comment on a person's pull request. Our reply says that it is done."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from orchestrator.branch_review import flow, views
from orchestrator.branch_review.judging import Progress
from orchestrator.branch_review.subjects import of_pull
from orchestrator.core.comments import Command, without_reply
from orchestrator.core.crashes import crashed
from orchestrator.core.errors import OrchestratorError, StepFailed, UsageError
from orchestrator.core.locks import Lock
from orchestrator.core.settings import Project
from orchestrator.forge.hosted import HostedForge
from orchestrator.forge.protocol import Forge
from orchestrator.forge.pulls.reviews import Reviews
from orchestrator.forge.pulls.values import OpenPull
from orchestrator.git.repository import Git
from orchestrator.views import stop_posts

# A look is one request, and a review takes minutes.
_LOOKS_APART_S = 60


class ReviewRequests:
    def __init__(self, project: Project, git: Git, forge: Forge) -> None:
        self._project, self._git, self._forge = project, git, forge
        self._read: set[OpenPull] = set()
        """The pull requests that had no open request, as they were then."""
        self._turn = asyncio.Lock()

    async def look(self, tell: Progress) -> None:
        """Answer each request that has no reply. After a pause or an outage it stays open for the next look."""
        if not isinstance(self._forge, HostedForge):
            return
        async with self._turn:
            lock = Lock(self._project.state_dir / "locks" / "review-requests")
            if not lock.take():
                return
            try:
                asked = await asyncio.to_thread(self._open_requests, self._forge.reviews)
                for number, commands in sorted(asked.items()):
                    await self._answer(number, commands, tell)
            except OrchestratorError as error:
                tell(f"requests for reviews wait: {error.message}")
            except Exception as error:
                tell(f"requests for reviews wait: {crashed(error).message}")
            finally:
                lock.release()

    def _open_requests(self, reviews: Reviews) -> dict[int, list[Command]]:
        """An edited comment asks nothing, since anyone with write access may have edited it."""
        theirs = {
            pull for pull in reviews.open_pulls() if pull.comments and not pull.branch.startswith("orchestrator/")
        }
        asked = {}
        for number, talk in reviews.talks({pull.number for pull in theirs - self._read}).items():
            comments = [posted.comment for posted in talk if not posted.edited]
            commands = without_reply(comments, [posted.comment.body for posted in talk])
            if wanted := [command for command in commands if command.verb == "review"]:
                asked[number] = wanted
        self._read = {pull for pull in theirs if pull.number not in asked}
        return asked

    async def _answer(self, number: int, commands: list[Command], tell: Progress) -> None:
        project, git, forge = self._project, self._git, self._forge
        try:
            subject = await asyncio.to_thread(of_pull, git, forge, number)
            judgement = await flow.review_subject(project, git, forge, subject, lambda _: None)
            await asyncio.to_thread(flow.post, project, git, forge, judgement)
            outcome = views.headline(judgement)
            tell(f"pull request #{number}: {outcome}")
        except (UsageError, StepFailed) as error:
            tell(f"pull request #{number} was not reviewed: {error.message}. {error.hint}")
            # Later lines may quote a program's output, and the pull request may be public.
            outcome = "Not done: " + error.message.partition("\n")[0]
        for command in commands:
            try:
                await asyncio.to_thread(forge.comment, number, command.key, stop_posts.reply(command, outcome, project))
            except StepFailed as error:
                tell(f"`/orchestrator review` on #{number} got no reply: {error.message}")


@asynccontextmanager
async def answering(look: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Look now and then while the body runs. A review that is cut short keeps what it has paid for."""

    async def look_for_ever() -> None:
        while True:
            await asyncio.sleep(_LOOKS_APART_S)
            await look()

    task = asyncio.create_task(look_for_ever())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
