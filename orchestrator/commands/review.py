"""`review`: find the branch or the pull request, judge it, and post the result if asked."""

import asyncio

from orchestrator.branch_review import flow
from orchestrator.branch_review.judging import Judgement, Progress
from orchestrator.branch_review.strangers import refuse_doubtful_settings
from orchestrator.branch_review.subjects import find_subject, names_a_pull
from orchestrator.core.loading import find_repository, load_project, settings_file
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git


async def review(wanted: str | None, progress: Progress, *, post: bool) -> Judgement:
    here = Git(find_repository()[0])
    refuse_doubtful_settings(here, settings_file(here.root), for_a_pull=names_a_pull(here, wanted))
    project = load_project()
    git = Git(project.root)
    forge = open_forge(project, git)
    # In a kept worktree, the project is the user's checkout, and the current branch is still this one.
    subject = await asyncio.to_thread(find_subject, project, here, forge, wanted, to_post=post)
    is_checked_out = subject.tip == here.resolve("HEAD")
    if is_checked_out and here.run("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"):
        progress("warning: only commits are reviewed, and this checkout has edits that are not committed")
    judgement = await flow.review_subject(project, git, forge, subject, progress)
    if post and subject.pull:
        is_new = await asyncio.to_thread(flow.post, project, git, forge, judgement)
        progress(f"{'posted' if is_new else 'already posted'} on {subject.pull.url}")
    return judgement
