"""Runs a model's reproduction of a fault on a throw-away copy of a commit, contained like a gate."""

import asyncio
import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from orchestrator.core.disk import remove
from orchestrator.core.secrets.redaction import redact
from orchestrator.core.stored.findings import Reproduction
from orchestrator.workspace.services import did_not_start
from orchestrator.workspace.worktrees import Worktrees

# A reproduction shows one fault. It travels in prompts, commit messages and issues.
MOST_FILES = 8
MOST_CHARS = 12_000
_LONGEST_RUN_S = 300
_OUTPUT_CHARS = 3000


class ReproductionJob(Struct, frozen=True):
    id: str
    commit: str
    reproduction: Reproduction
    again: bool
    """Whether it has counted before. Its files then replace those of their names, which a fixer may have kept."""
    leaf: int | None = None


class ReproductionResult(Struct, frozen=True):
    outcome: Literal["shown", "passed", "void"]
    """It failed with its symptom; it exited 0; or it counts as no reproduction."""
    output: str


async def run_trial(worktrees: Worktrees, job: ReproductionJob) -> ReproductionResult:
    project, reproduction = worktrees.project, job.reproduction
    if flaw := _flaw(reproduction):
        return ReproductionResult("void", flaw)
    async with worktrees.borrow(job.commit, "edit", mending=True) as worktree:
        try:
            await asyncio.to_thread(_add_files, worktree.path, job)
        except (OSError, ValueError, RuntimeError) as error:
            return ReproductionResult("void", f"Its files cannot be added: {error}".replace(str(worktree.path), "."))
        limit_s = min(_LONGEST_RUN_S, project.settings.limits.gate_timeout_s)
        done = await worktree.run_with_services(reproduction.command, limit_s)
        output = redact(done.stdout.replace(str(worktree.path), "."))[-_OUTPUT_CHARS:]
    if done.code is None:
        return ReproductionResult("void", f"{output}\nIt timed out.")
    if did_not_start(done.code, done.stdout):
        return ReproductionResult("void", output)
    if done.ok:
        return ReproductionResult("passed", output)
    return ReproductionResult("shown" if _prints_symptom(reproduction, done.stdout) else "void", output)


def is_small(reproduction: Reproduction) -> bool:
    texts = [reproduction.command, reproduction.symptom, *(file.path + file.content for file in reproduction.files)]
    return len(reproduction.files) <= MOST_FILES and sum(map(len, texts)) <= MOST_CHARS


def _prints_symptom(reproduction: Reproduction, output: str) -> bool:
    """A traceback or a test runner quotes the source of what fails for any reason, so such quotations do not count."""
    symptom = reproduction.symptom.strip()
    lines = (line.strip() for file in reproduction.files for line in file.content.splitlines())
    for line in lines:
        if symptom in line and line != symptom:
            output = output.replace(line, "")
    return symptom in output


def _flaw(reproduction: Reproduction) -> str:
    if not reproduction.command.strip() or not reproduction.symptom.strip():
        return "It lacks a command or a symptom."
    return "" if is_small(reproduction) else f"It has more than {MOST_FILES} files or {MOST_CHARS} characters."


def _add_files(root: Path, job: ReproductionJob) -> None:
    for file in job.reproduction.files:
        named = root / file.path
        path = named.parent.resolve() / named.name
        is_inside = path.parent.is_relative_to(root.resolve()) and named.name != ".." and named != root
        if not is_inside or ".git" in (part.casefold() for part in path.relative_to(root.resolve()).parts):
            raise ValueError(f"{file.path} is not among the copy's files")
        if os.path.lexists(path) and (not job.again or path.is_dir()):
            raise ValueError(f"{file.path} exists, and a reproduction may only add files")
        remove(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(file.content, "utf-8", "replace")
        path.chmod(0o755)
