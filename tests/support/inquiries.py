"""Review and proof on two commits of a plain repository: no issue file, epic, leaf, lane or bus."""

import asyncio
from functools import partial

from orchestrator.core.loading import load_project
from orchestrator.core.stored.start import Start
from orchestrator.engine.journal import Journal, Place
from orchestrator.git.repository import Git
from orchestrator.steps.inquiry import Inquiry
from orchestrator.steps.prompts import Prompts, issue_values
from orchestrator.steps.steps import Steps
from orchestrator.steps.worker import open_executor
from orchestrator.steps.workflow import leaf_workflow


def inquire(repo, base, action):
    """What `await action(inquiry)` gives for a change to that base."""
    project, git = load_project(folder=repo), Git(repo)
    values = issue_values(git, 0, Start(base, base, "A branch", "What its author says.", "small"))

    async def main():
        executor = open_executor(project, git)
        try:
            with Journal(project.state_dir, write=True) as journal:
                steps = Steps(project, git, journal, executor, Prompts(project.root))
                place = partial(Place, "a-branch", None, "review")
                return await action(Inquiry(steps, leaf_workflow(project.root), base, place, values))
        finally:
            await executor.close()

    return asyncio.run(main())
