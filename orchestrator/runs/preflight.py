"""The free checks: faults of the set-up that can be found without paying an agent.

`doctor` shows them, and every command that may pay an agent makes them before its first call. To add one, write an
`Examination` and list it in `_EXAMINATIONS`.
"""

import asyncio
import os
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.core.errors import Paused, SetupFault
from orchestrator.core.secrets.redaction import redact
from orchestrator.core.settings import Project
from orchestrator.core.tooling.build_folders import outside_build_folders
from orchestrator.engine.executor import GateJob
from orchestrator.forge.protocol import Check, Forge, FreeChecks
from orchestrator.gates.other_copies import other_copy
from orchestrator.gates.results import GateResult
from orchestrator.git.repository import Git, GitError
from orchestrator.steps.worker import open_executor
from orchestrator.workspace.services import SERVICES_REMEDY, did_not_start
from orchestrator.workspace.withheld import credentials_in_tests


@dataclass(frozen=True)
class PreflightSubject:
    """What the free checks look at."""

    project: Project
    git: Git
    forge: Forge | None = None
    """Given when changes are to land. An audit and a scout only read, so they need no right to commit or push."""
    head: Callable[[], str] | None = None
    """Reads the commit that work starts from, which may take a request. Given with the forge."""


Examination = Callable[[PreflightSubject], AsyncIterator[Check]]


async def require_sound_setup(subject: PreflightSubject) -> list[str]:
    """Refuse with every failed check at once. Returns the warnings."""
    checks = [
        check for examine in examinations(lands=subject.forge is not None).values() async for check in examine(subject)
    ]
    if failed := [check for check in checks if check.status == "failed"]:
        remedies = [check.remedy for check in failed if check.remedy]
        raise SetupFault(
            "\n".join(f"{check.name}: {check.detail}" for check in failed),
            " ".join([*remedies, "No agent was called. Then run the same command again."]),
        )
    return [f"{check.name}: {check.detail} {check.remedy}".strip() for check in checks if check.status == "warning"]


def examinations(*, lands: bool) -> dict[str, Examination]:
    return {name: examine for name, examine, only_for_landing in _EXAMINATIONS if lands or not only_for_landing}


async def _signing(subject: PreflightSubject) -> AsyncIterator[Check]:
    git = subject.git
    if (git.config.get("commit.gpgsign") or "").lower() not in ("true", "yes", "on", "1"):
        return
    try:
        await asyncio.to_thread(lambda: git.commit(git.run("mktree"), [], "Try the signing key"))
    except (GitError, Paused) as error:
        cause = error.message.rpartition("` failed: ")[2]
        remedy = "Unlock the key or mend `user.signingkey`, or run `git config commit.gpgsign false`."
        yield Check("signing", "failed", f"`commit.gpgsign` is on, and git cannot sign a commit: {cause}", remedy)
    else:
        yield Check("signing", "ok", "git can sign commits")


async def _branch_names(subject: PreflightSubject) -> AsyncIterator[Check]:
    if await asyncio.to_thread(subject.git.resolve, "refs/heads/orchestrator"):
        detail = "a branch is named `orchestrator`, so git cannot make `orchestrator/leaf-N` or `orchestrator/epic-N`"
        yield Check("branches", "failed", detail, "Rename it: `git branch -m orchestrator orchestrator-settings`.")


async def _build_folders(subject: PreflightSubject) -> AsyncIterator[Check]:
    project, settings = subject.project, subject.project.settings
    writable = [project.path(entry) for entry in settings.workspace.writable]
    for command in (*settings.workspace.setup, *settings.gate_commands(landing=True).values()):
        for folder in outside_build_folders(command):
            # In the sandbox, any other place is a command's own, or cannot be written.
            is_writable = any(project.path(os.path.expandvars(folder)).is_relative_to(path) for path in writable)
            if settings.sandbox == "off" or is_writable:
                detail = f"`{command}` builds in {folder}, so one worktree could test what another has built"
                yield Check("build folder", "failed", detail, "Name a folder inside the worktree, such as `build`.")


async def _variables(subject: PreflightSubject) -> AsyncIterator[Check]:
    if names := await asyncio.to_thread(credentials_in_tests, subject.project, subject.git):
        detail = f"tests name {', '.join(sorted(names))}, and gates get no credential, so those tests may be skipped."
        yield Check("variables", "warning", detail, "If a model's code may have one, add it to `[workspace] pass_env`.")


async def _services(subject: PreflightSubject) -> AsyncIterator[Check]:
    services = subject.project.settings.services
    if not subject.head or not services:
        return
    job = GateJob(uuid.uuid4().hex, await asyncio.to_thread(subject.head), {"": "true"}, once=True)
    executor = open_executor(subject.project, subject.git)
    try:
        [result] = await executor.gates(job, _InMemoryRecord())
    finally:
        await executor.close()
    if did_not_start(result.exit_code, result.output):
        yield Check("services", "failed", redact(result.output.strip()), SERVICES_REMEDY)
    elif result.passed:
        yield Check("services", "ok", f"{', '.join(services)} started in {result.seconds:.1f} s")


async def _tested_code(subject: PreflightSubject) -> AsyncIterator[Check]:
    if not subject.head or not subject.project.settings.gates:
        return
    head = await asyncio.to_thread(subject.head)
    executor = open_executor(subject.project, subject.git)

    async def run_once(commands: dict[str, str]) -> list[GateResult]:
        return await executor.gates(GateJob(uuid.uuid4().hex, head, commands, once=True), _InMemoryRecord())

    try:
        found = await other_copy(subject.project, subject.git, head, run_once)
    finally:
        await executor.close()
    if found:
        yield Check("tested code", "failed", found.problem, found.remedy)


class _InMemoryRecord:
    """The record of a job that is no step of a run, so that nobody reads its transcript or resumes it."""

    def __init__(self) -> None:
        self._checkpoint: dict[str, Any] | None = None

    def log(self, kind: str, text: str) -> None:
        pass

    def save(self, checkpoint: Mapping[str, Any]) -> None:
        self._checkpoint = dict(checkpoint)

    def load(self) -> dict[str, Any] | None:
        return self._checkpoint


async def _forges_own(subject: PreflightSubject) -> AsyncIterator[Check]:
    if isinstance(subject.forge, FreeChecks):
        for check in await asyncio.to_thread(subject.forge.free_checks):
            yield check


# The name under which `doctor` shows an error, the examination, and whether it matters only where changes land.
_EXAMINATIONS: list[tuple[str, Examination, bool]] = [
    ("signing", _signing, True),
    ("branches", _branch_names, True),
    ("forge", _forges_own, True),
    ("build folder", _build_folders, True),
    ("variables", _variables, True),
    ("services", _services, True),
    ("tested code", _tested_code, True),
]
