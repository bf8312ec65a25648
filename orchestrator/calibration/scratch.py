"""A repository for one trial: one root commit, no other object, and a local forge with one issue.

The project's root stays the user's, so that prompts, workflow, agent programs and copied files are theirs, and the
sandbox hides their checkout. Git, the forge, the journal, the worktrees and the bus are the trial's own.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from orchestrator.bus.crew import Crew
from orchestrator.calibration.wording import LEAF
from orchestrator.core.disk import remove, write_whole
from orchestrator.core.issues import Issue
from orchestrator.core.roles import WAVE_ROLES
from orchestrator.core.settings import EngineSettings, ForgeSettings, Project
from orchestrator.git.direct import init_repository
from orchestrator.git.repository import Git
from orchestrator.git.submodules import pointers
from orchestrator.runs.context import Listener, RunContext
from orchestrator.runs.opening import open_run
from orchestrator.runs.survey import survey

_BASE = "main"


class Scratch:
    def __init__(self, project: Project, source: Git, folder: Path, listener: Listener) -> None:
        """Agents see the folder's name, so it must say nothing of the trial."""
        self._source, self._folder, self._listener = source, folder, listener
        # The sandbox hides the key only while the settings name it.
        key_file = project.settings.forge.app_key_file
        forge = ForgeSettings(kind="local", issues=str(folder / "issues"), app_key_file=key_file)
        settings = replace(project.settings, base=_BASE, forge=forge, engine=EngineSettings(), leaves={})
        settings = replace(settings, limits=replace(settings.limits, daily_budget_usd=None))
        self._project = replace(project, settings=settings, state_dir=folder, home=project)

    @asynccontextmanager
    async def open(self, tree: str, issue: Issue) -> AsyncIterator[RunContext]:
        """A run of the issue on that tree. Opening it again resumes it."""
        await asyncio.to_thread(self._lay_out, tree, issue)
        surveyed = await asyncio.to_thread(survey, replace(self._project, root=self._folder / "repo"), LEAF)
        surveyed.project = self._project
        async with open_run(surveyed, self._listener, WAVE_ROLES, runner=True) as run:
            # The environment may name a bus that others read.
            run.crew = Crew(self._folder / "bus", LEAF, lambda text: None)
            await asyncio.to_thread(run.crew.join, 1)
            yield run

    def commit(self, git: Git, tree: str, *parents: str, message: str = "Work") -> str:
        """Bring a tree over from the user's repository. The same tree and parents give the same commit."""
        borrowed = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(self._source.common_dir / "objects")}
        pack = git.common_dir / "objects" / "pack" / "pack"
        git.run("pack-objects", "--quiet", "--revs", str(pack), stdin=f"{tree}\n", env=borrowed)
        parts = {"NAME": "orchestrator", "EMAIL": "orchestrator@localhost", "DATE": "2000-01-01T00:00:00Z"}
        env = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}
        links = [word for parent in parents for word in ("-p", parent)]
        return git.run(
            "commit-tree", "--no-gpg-sign", *links, tree, stdin=f"{message}\n".encode(errors="replace"), env=env
        )

    def clear(self) -> None:
        """Leave only the journal and the transcripts. The code holds the answers to other trials."""
        for name in ("worktrees", "repo", "issues", "bus"):
            remove(self._folder / name)

    def _lay_out(self, tree: str, issue: Issue) -> None:
        hashes = "sha256" if len(tree) == 64 else "sha1"
        options = ["--template=", f"--initial-branch={_BASE}", f"--object-format={hashes}"]
        git = init_repository(self._folder / "repo", *options)
        if git.resolve(_BASE) and git.tree(_BASE) == tree:
            return
        git.run("config", "commit.gpgsign", "false")
        front = f"title: {json.dumps(issue.title, ensure_ascii=False)}\nlabels: {json.dumps(issue.labels)}"
        text = f"---\n{front}\n---\n{issue.body}\n"
        write_whole(self._folder / "issues" / f"{LEAF}.md", text.encode(errors="replace"))
        self._lend_submodules(git, tree)
        git.set_ref(f"refs/heads/{_BASE}", self.commit(git, tree))

    def _lend_submodules(self, git: Git, tree: str) -> None:
        """Worktrees get each from the user's own checkout of it, which they only read."""
        for path in pointers(self._source.entries(tree)):
            link = git.root / path
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(self._source.root / path)


def _quoted(path: Path) -> str:
    """In git's list of folders, a colon would otherwise end it."""
    return json.dumps(str(path), ensure_ascii=False)
