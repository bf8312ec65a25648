"""The part of `doctor` that tries every gate on the base, and compares the gates with CI."""

import asyncio
from collections.abc import AsyncIterator, Callable

from msgspec.structs import replace

from orchestrator.core.errors import UsageError
from orchestrator.core.output import shortened
from orchestrator.core.settings import Project, ProofSettings
from orchestrator.engine.journal import Journal, Place
from orchestrator.engine.transcript import Transcript
from orchestrator.forge.protocol import Check
from orchestrator.gates.results import GateResult, red
from orchestrator.gates.running import run_gates
from orchestrator.git.repository import Git
from orchestrator.onboarding.checks import ci_commands, not_gated
from orchestrator.onboarding.node_versions import version_advice
from orchestrator.runs.gating import describe
from orchestrator.steps.gate_steps import GateSteps
from orchestrator.steps.worker import open_executor
from orchestrator.workspace.hints import fetch_of_the_rest
from orchestrator.workspace.services import SERVICES_REMEDY, did_not_start
from orchestrator.workspace.worktrees import Worktrees

Progress = Callable[[str], None]

_RUN = "doctor"
_POLL_S = 0.1


async def try_gates(project: Project, git: Git, base: str, progress: Progress) -> AsyncIterator[Check]:
    """They run afresh, and a green verdict is kept for `wave`.

    After a red gate the suite is run without it, from the start, since one gate may build what a later one tests.
    """
    told: set[str] = set()
    while not told.issuperset(project.settings.gates):
        results = await _run(project, git, base, progress)
        for result in (result for result in results if result.passed and result.name not in told):
            told.add(result.name)
            yield _green(project, result)
        failure = red(results)
        if not failure:
            return
        remedy = await _remedy(project, git, base, failure)
        yield Check(f"gate {failure.name}", "failed", _head_and_tail(describe(failure)), remedy)
        if failure.name not in project.settings.gates:
            return
        others = {name: gate for name, gate in project.settings.gates.items() if name != failure.name}
        project = replace(project, settings=replace(project.settings, gates=others, proof=ProofSettings()))


async def _run(project: Project, git: Git, base: str, progress: Progress) -> list[GateResult]:
    executor = open_executor(project, git)
    with Journal(project.state_dir, write=True) as journal:
        journal.retire(journal.steps(_RUN))
        steps = GateSteps(project, git, journal, executor)
        if project.settings.workspace.setup:
            progress("setting up a worktree")
        following = asyncio.create_task(_follow(project, journal, progress))
        try:
            return await steps.gates(Place(_RUN, None, _RUN, "base"), base, landing=True, afresh=True)
        finally:
            following.cancel()
            await executor.close()


async def _follow(project: Project, journal: Journal, progress: Progress) -> None:
    """Pass on what the step's transcript tells of its progress. Its gates may be running on another machine."""
    while not (steps := [step for step in journal.steps(_RUN) if step.key]):
        await asyncio.sleep(_POLL_S)
    transcript = Transcript.of(project.state_dir, steps[-1])
    while True:
        for entry in transcript.new_entries():
            if entry["kind"] == "progress":
                progress(entry["text"])
        await asyncio.sleep(_POLL_S)


def _green(project: Project, result: GateResult) -> Check:
    name, said = f"gate {result.name}", f"green on {project.settings.base} in {result.seconds:.1f} s"
    if result.known:
        said += f", but for its known failures ({len(result.known)})"
    if result.flaky:
        return Check(name, "warning", f"{said} when run again, so it is flaky")
    junit = project.settings.gate(result.name).junit
    if junit and result.tests is None:
        remedy = "Have its command write that file, or remove `junit`."
        return Check(name, "warning", f"{said}, but it wrote no report that can be read at {junit}", remedy)
    return Check(name, "ok", said)


async def _remedy(project: Project, git: Git, base: str, failure: GateResult) -> str:
    settings = project.settings
    if did_not_start(failure.exit_code, failure.output):
        return SERVICES_REMEDY
    if await _passes_uncontained(project, git, base, failure):
        where = "at `network`, `writable`, `readable` and `pass_env` in [workspace]"
        if fetch := fetch_of_the_rest(git):
            return f"It fails only inside the sandbox. If it reads old commits, run `{fetch}`. If not, look {where}."
        return f"It fails only inside the sandbox. Look {where}."
    if failure.exit_code == 127 and ":" in str(project.state_dir):
        return f"`PATH` cannot hold a worktree's programs, since {project.state_dir} has a colon. Set `state_dir`."
    if failure.exit_code == 127:
        return "A program that it starts is not installed. Install it, or have `[workspace] setup` do so."
    # A Temporal worker has a Node of its own.
    runs_here = settings.engine.kind == "embedded"
    if runs_here and (advice := await asyncio.to_thread(version_advice, project, failure.command, failure.output)):
        return advice
    if failure.name not in settings.gates:
        return "Mend that command of `[workspace] setup`. It sees only committed files, and no gate could be tried."
    if failure.failing and not failure.unexplained:
        return f'Mend these tests on {settings.base}, or give this gate `known_failures = "tolerate"`.'
    return f"Mend {settings.base}, or [gates] and [workspace] setup. They see only committed files."


async def _passes_uncontained(project: Project, git: Git, base: str, failure: GateResult) -> bool:
    settings = project.settings
    if settings.engine.kind != "embedded" or settings.sandbox != "auto":
        return False
    commands = settings.gate_commands(landing=True)
    names = list(commands)
    needed = names[: names.index(failure.name) + 1] if failure.name in names else []
    results = await run_gates(Worktrees(project, git), base, {name: commands[name] for name in needed}, contained=False)
    return not red(results)


def _head_and_tail(text: str) -> str:
    """The first line names the gate and its command."""
    first, _, rest = text.partition("\n")
    return f"{first}\n{shortened(rest, 3000)}".strip()


def compare_with_ci(project: Project, git: Git) -> list[Check]:
    files = git.run("ls-files", "-z").split("\0")
    try:
        missing = not_gated(project.root, files, project.settings.gate_commands(landing=True).values())
    except UsageError as error:
        return [Check("ci", "warning", f"the gates could not be compared with CI: {error.message}")]
    if missing:
        remedy = "Add those that matter under [gates]. A leaf that breaks one is stopped only by the forge's checks."
        return [Check("ci", "warning", "\n".join(["it runs these, and no gate does:", *missing]), remedy)]
    return [Check("ci", "ok", "the gates run every check that it does")] if ci_commands(project.root, files) else []
