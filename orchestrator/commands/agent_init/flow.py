"""Ask for a proposal, try it, and tell the agent why it failed, until one holds."""

import asyncio
import dataclasses
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from orchestrator.commands.agent_init.proposals import Unsound, as_proposal, with_proposal
from orchestrator.commands.agent_init.settings_edit import edited
from orchestrator.commands.agent_init.trial import Accepted, Trial
from orchestrator.commands.init import proposed_for, settings_text, write_new
from orchestrator.core.errors import FailedClosed, OrchestratorError, UsageError
from orchestrator.core.loading import load_project
from orchestrator.core.secrets.redaction import redact
from orchestrator.core.settings import EngineSettings, Project, Settings
from orchestrator.engine.budget import USD
from orchestrator.engine.journal import Journal, Place
from orchestrator.engine.spending import calls_of, total
from orchestrator.git.grafting import scratch_commit
from orchestrator.git.repository import Git
from orchestrator.onboarding.checks import not_gated
from orchestrator.onboarding.proposal import ProposedSettings
from orchestrator.steps.prompts import Prompts
from orchestrator.steps.steps import Question, Steps, keep_prefix
from orchestrator.steps.worker import open_executor
from orchestrator.workspace.base_hosts import give_up_on
from orchestrator.workspace.worktrees import HostsDown, Worktrees

Tell = Callable[[str], None]

# An agent that has been told three times why is not about to find it.
MOST_PROPOSALS = 4
# Where the settings have no budget. It is in tokens, since a model may have no known price.
_USUAL_BUDGET_TOKENS = 20_000_000
_FINISHED = "setup:finished"


async def init_with_agent(root: Path, file: Path, tell: Tell, *, unattended: bool, force: bool) -> list[str]:
    """Write the settings, and return the lines that tell the user what they rest on. `force` starts a new file."""
    found = await asyncio.to_thread(proposed_for, root)
    is_new = force or not file.exists()
    if is_new:
        project = replace(_load(root, settings_text(root, unattended=unattended, found=found)), settings_file=file)
    else:
        project = load_project(file, root)
    git = Git(root)
    accepted, cost = await _find(_for_finding(project), git, found, tell)
    gates = accepted.settings.gate_commands(landing=True).values()
    uncovered = await asyncio.to_thread(not_gated, root, git.run("ls-files", "-z").split("\0"), gates)
    if is_new:
        text = settings_text(root, unattended=unattended, found=_as_found(accepted.settings, found, uncovered))
        write_new({file: text}, force=force)
    else:
        _edit(root, file, accepted.settings)
    dropped = [] if is_new else [name for name in project.settings.gates if name not in accepted.evidence]
    return [
        f"Wrote {file}. The agent found it for {cost}.",
        *_described(accepted),
        *(f"Removed the gate `{name}`: {project.settings.gate(name).run}" for name in dropped),
        *(["CI also runs these, and no gate does:"] if uncovered else []),
        *(f"  {line}" for line in uncovered),
    ]


def _for_finding(project: Project) -> Project:
    """On this machine, where the proposal is tried too, and never without a budget."""
    limits = project.settings.limits
    if limits.budget_usd is None and limits.budget_tokens is None:
        limits = replace(limits, budget_tokens=_USUAL_BUDGET_TOKENS)
    return replace(project, settings=replace(project.settings, engine=EngineSettings(), limits=limits))


async def _find(project: Project, git: Git, found: ProposedSettings, tell: Tell) -> tuple[Accepted, str]:
    """After a kill or a pause, the answers so far are used again. After an end, the agent is asked anew."""
    executor = open_executor(project, git)
    try:
        await executor.check(["setup"])
        with Journal(project.state_dir, write=True) as journal:
            lock = journal.lock("setup")
            if not lock.take():
                raise FailedClosed(f"process {lock.holder()} is running `init --agent`", "Wait for it, or end it.")
            try:
                number = (journal.fact(_FINISHED, int) or 0) + 1
                run = f"setup-{number}"
                journal.retire([step for step in journal.steps(run) if step.status == "failed"])
                steps = Steps(project, git, journal, executor, Prompts(project.root))
                commit = await _copy_of_base(steps, run)
                outcome = await _propose(steps, run, commit, found, tell)
                journal.set_fact(_FINISHED, number)
                git.delete_refs([keep_prefix(None) + commit])
                dollars = total(calls_of(journal, run)).cost_usd
            finally:
                lock.release()
    finally:
        await executor.close()
    cost = "an unknown price" if dollars is None else USD.show(dollars)
    if isinstance(outcome, Unsound):
        raise OrchestratorError(
            f"none of {MOST_PROPOSALS} proposals held, for {cost}, and nothing was written. The last: {outcome}",
            "Install what is missing and run this again, or write [gates] by hand: see docs/gates.md.",
        )
    return outcome, cost


async def _propose(steps: Steps, run: str, commit: str, found: ProposedSettings, tell: Tell) -> Accepted | Unsound:
    project, settings = steps.project, steps.project.settings
    plain = {"setup": found.setup, "gates": found.gates, "services": found.services, "doubts": found.doubts}
    context = {"settings": as_proposal(settings), "not_covered": found.left_out}
    refused: list[dict[str, object]] = []
    why = Unsound()
    for number in range(1, MOST_PROPOSALS + 1):
        tell(f"asking for proposal {number} of at most {MOST_PROPOSALS}")
        values = {
            **context,
            "plain": msgspec.to_builtins(plain),
            "refused": refused,
            "network": settings.workspace.network,
        }
        question = Question("setup", commit, values, context["settings"], {**context, "round": number})
        proposal = (await steps.ask(Place(run, None, "setup", f"proposal-{number}"), question)).output
        try:
            trial = Trial(project, steps.git, commit, with_proposal(settings, proposal), tell)
            return await trial.run(proposal.get("proof_gate") or settings.proof.gate)
        except Unsound as error:
            why = Unsound(redact(str(error)))
        tell(f"refused: {str(why).splitlines()[0]}")
        refused.append({"proposal": proposal, "why": str(why)})
    return why


async def _copy_of_base(steps: Steps, run: str) -> str:
    """A commit with the base's files that is not the base, so that a model's commands reach only the base's hosts."""
    git, settings = steps.git, steps.project.settings
    base = git.resolve(settings.base) or git.resolve(f"refs/remotes/{settings.forge.remote}/{settings.base}")
    if not base and not git.resolve("HEAD"):
        raise UsageError("this repository has no commit yet", "Commit your files first.")
    if not base:
        raise UsageError(
            f"the base `{settings.base}` is no branch or commit of this repository",
            "Set `base` in the settings to the branch that work starts from.",
        )
    place = Place(run, None, "setup", "copy")
    commit = await steps.once(place, [base], str, lambda: steps.keep(None, scratch_commit(git, git.tree(base), base)))
    try:
        await _learn_hosts(steps, commit)
    except HostsDown as error:
        # The set-up so far is a guess. If it needs a host that has never answered, the agent may find another.
        if not await asyncio.to_thread(give_up_on, steps.project, error.hosts):
            raise
        await _learn_hosts(steps, commit)
    return commit


async def _learn_hosts(steps: Steps, commit: str) -> None:
    """A command with the network has the base show its hosts first."""
    async with Worktrees(steps.project, steps.git).borrow(commit, "edit", mending=True) as worktree:
        await worktree.run(":", steps.project.settings.limits.gate_timeout_s, setup=True)


def _load(root: Path, text: str | bytes) -> Project:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "orchestrator.toml")
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_project(file, root)


def _edit(root: Path, file: Path, accepted: Settings) -> None:
    """The user may have changed the file while the agent worked, so it is read again."""
    content = file.read_bytes()
    new = edited(content, _load(root, content).settings, accepted)
    # What is written must load.
    _load(root, new)
    try:
        file.write_bytes(new)
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None


def _as_found(accepted: Settings, plain: ProposedSettings, uncovered: list[str]) -> ProposedSettings:
    """Plain `init`'s formatters and lock commands need its set-up."""
    setup = list(accepted.workspace.setup)
    return dataclasses.replace(
        plain,
        setup=setup,
        caches=list(accepted.workspace.caches),
        gates={name: accepted.gate(name) for name in accepted.gates},
        after_edit=plain.after_edit if set(plain.setup) <= set(setup) else {},
        services=accepted.services,
        proof_gate=accepted.proof.gate,
        doubts=[],
        is_tried=True,
        left_out=uncovered,
    )


def _described(accepted: Accepted) -> list[str]:
    settings = accepted.settings
    lines = [f"Set-up: {command}" for command in settings.workspace.setup]
    for name, service in settings.services.items():
        lines += [f"Service `{name}`: {service.run}", f"  ready when this passes: {service.ready}"]
        lines += [f"  {variable}={value}" for variable, value in service.env.items()]
    for name, evidence in accepted.evidence.items():
        first, second = evidence.green
        tests = f", {len(first.tests)} tests" if first.tests else ""
        lines.append(f"Gate `{name}`: {first.command}")
        lines.append(f"  green twice ({first.seconds:.1f} s and {second.seconds:.1f} s{tests}), and changed no file")
        lines.append(f"  red with the source {evidence.red_when} ({accepted.broken_files} files)")
    return lines
