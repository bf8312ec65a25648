"""`worker`: takes steps from Temporal, and runs them as the embedded executor would, in a clone of its own."""

import asyncio
import os
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any, Literal

from msgspec.structs import replace
from temporalio import activity
from temporalio.worker import Worker as Poller

from orchestrator.core.crashes import crashed
from orchestrator.core.errors import OrchestratorError, Paused, QuotaSpent, SetupFault, StepFailed, UsageError
from orchestrator.core.settings import Project, WorkspaceSettings
from orchestrator.core.version import VERSION
from orchestrator.engine.executor import GateJob
from orchestrator.engine.journal import digest, make_state_dir
from orchestrator.engine.temporal.billing import Allowance, AtCeiling
from orchestrator.engine.temporal.messages import Channel, Order, Receipt
from orchestrator.engine.temporal.sealing import own_seal
from orchestrator.engine.temporal.service import ACTIVITY, PingWorkflow, StepWorkflow, connect
from orchestrator.engine.temporal.transit import Transit, own_clone, remote_url
from orchestrator.engine.temporal.versions import Admission, Refusal
from orchestrator.forge.protocol import Check
from orchestrator.gates.after_edit import EditJob
from orchestrator.gates.reproductions import ReproductionJob
from orchestrator.git.repository import Git
from orchestrator.sandbox.availability import require_sandbox
from orchestrator.steps.model_trials import try_models
from orchestrator.steps.site import snapshot_ref
from orchestrator.steps.worker import Worker

# A heartbeat also brings the news that a step is cancelled.
_BEAT_S = 0.5


class Notes:
    """A step's transcript and checkpoint, which go back with its receipt."""

    def __init__(self, receipt: Receipt) -> None:
        self._receipt = receipt

    def log(self, kind: str, text: str) -> None:
        self._receipt.transcript.append((kind, text))

    def save(self, checkpoint: Mapping[str, Any]) -> None:
        self._receipt.checkpoint = dict(checkpoint)

    def load(self) -> dict[str, Any] | None:
        return self._receipt.checkpoint


class TemporalWorker:
    def __init__(self, project: Project, tell: Callable[[str], None]) -> None:
        self._project, self._tell = project, tell
        self.name = f"worker {os.getpid()} at {socket.gethostname()}"
        self._seal, self._admission = own_seal(), Admission(self.name)
        self._benches: dict[str, tuple[Worker, Git, Transit]] = {}
        git = None
        with suppress(OrchestratorError):
            git = Git(project.root)
        self._own_remote = remote_url(project, git)

    @activity.defn(name=ACTIVITY)
    async def step(self, version: str, payload: bytes) -> bytes:
        channel = Channel(self._seal, activity.info().workflow_id or "")
        earlier = [made for pulse in channel.pulses(activity.info().heartbeat_details) for made in pulse.tries]
        try:
            order = self._admission.admit(version, payload, channel, earlier)
        except Refusal as refusal:
            self._tell(f"refused a step: {refusal}")
            return refusal.answer
        receipt = Receipt(self.name, version=VERSION)
        allowance = Allowance(order.ceilings, earlier, order.settings.limits.retry_wait_s)

        async def beat() -> None:
            while True:
                activity.heartbeat(channel.pack(allowance.pulse()))
                await asyncio.sleep(_BEAT_S)

        beating = asyncio.create_task(beat())
        try:
            await self._carry_out(order, receipt, allowance)
        except OrchestratorError as error:
            receipt.message, receipt.hint = error.message, error.hint
            receipt.kind = _kind_of(error)
            receipt.refusal = error.refusal if isinstance(error, StepFailed) else ""
            receipt.suspicion = error.suspicion if isinstance(error, Paused) else ""
            receipt.until = error.until if isinstance(error, QuotaSpent) else None
        except Exception as error:
            crash = crashed(error)
            receipt.kind, receipt.message, receipt.hint = "paused", crash.message, crash.hint
            receipt.suspicion = crash.suspicion
        finally:
            beating.cancel()
        receipt.pulse = allowance.pulse()
        if receipt.kind in ("done", "failed"):
            receipt.checkpoint = None
        what = (
            order.agent.call.role if order.agent else "gates" if order.gates or order.edit or order.trial else "check"
        )
        self._tell(f"{what} {receipt.kind} {receipt.message}")
        return channel.pack_receipt(receipt)

    async def _carry_out(self, order: Order, receipt: Receipt, allowance: Allowance) -> None:
        (worker, git, transit), notes = self._bench(order), Notes(receipt)
        if not (job := order.agent or order.gates or order.edit or order.trial):
            await worker.check(order.roles, order.model)
            if order.try_models:
                async with allowance.open("", None) as tab:
                    async for check in try_models(self._project_for(order), order.roles, tab):
                        detail = f"{self.name}: {check.detail}"
                        receipt.checks.append(Check(check.name, check.status, detail, check.remedy))
            return
        leaf = job.leaf if isinstance(job, GateJob | EditJob | ReproductionJob) else job.call.leaf
        notes.log("text", f"On {self.name}")
        for commit, owner in {order.base: None, order.names: None, job.commit: leaf}.items():
            if commit and not await transit.receive(owner, commit):
                receipt.kind, receipt.message = "missing", f"the commit {commit} is not on {transit.url}"
                return
        if order.base:
            await worker.follow_base(order.base, order.names)
        if isinstance(job, GateJob):
            receipt.gates = await worker.gates(job, notes)
        elif isinstance(job, ReproductionJob):
            receipt.trial = await worker.reproduce(job, notes)
        elif isinstance(job, EditJob):
            receipt.edited = await worker.edit(job, notes)
            if receipt.edited.commit != job.commit:
                await transit.send(leaf, receipt.edited.commit)
        else:
            await worker.check([job.call.role], job.call.model)
            if not order.snapshot or await transit.receive(leaf, order.snapshot):
                receipt.checkpoint, receipt.snapshot = order.checkpoint, order.snapshot
            try:
                answer = await worker.ask(job, allowance, notes)
            except Paused:
                if snapshot := await asyncio.to_thread(git.resolve, snapshot_ref(job)):
                    await transit.send(leaf, snapshot)
                    receipt.snapshot = snapshot
                raise
            if answer.commit != job.commit:
                await transit.send(leaf, answer.commit)
            receipt.answer = answer

    def _bench(self, order: Order) -> tuple[Worker, Git, Transit]:
        if (key := digest([order.remote, order.settings])) not in self._benches:
            project = self._project_for(order)
            git = own_clone(project.state_dir / "clone")
            self._benches[key] = Worker(project, git), git, Transit(git, self._own_remote or order.remote)
        return self._benches[key]

    def _project_for(self, order: Order) -> Project:
        """The sandbox is always this machine's choice. Its own [agents] and [workspace] replace the coordinator's."""
        own = self._project.settings
        settings = replace(order.settings, sandbox=own.sandbox, agents=own.agents or order.settings.agents)
        if own.workspace != WorkspaceSettings():
            settings = replace(settings, workspace=own.workspace)
        folder = self._project.state_dir / "worker" / digest(order.remote)[:12]
        return replace(self._project, settings=settings, state_dir=folder)


def _kind_of(error: OrchestratorError) -> Literal["quota", "setup", "ceiling", "paused", "refused", "failed"]:
    if isinstance(error, QuotaSpent):
        return "quota"
    if isinstance(error, SetupFault):
        return "setup"
    if isinstance(error, Paused):
        return "ceiling" if isinstance(error, AtCeiling) else "paused"
    return "refused" if isinstance(error, UsageError) else "failed"


async def serve(project: Project, steps_at_once: int, tell: Callable[[str], None]) -> None:
    """Until cancelled. Steps that are then in hand go to other workers."""
    await asyncio.to_thread(require_sandbox, project)
    engine = project.settings.engine
    client = await connect(project)
    make_state_dir(project.state_dir)
    worker = TemporalWorker(project, tell)
    poller = Poller(
        client,
        task_queue=engine.task_queue,
        workflows=[StepWorkflow, PingWorkflow],
        activities=[worker.step],
        identity=worker.name,
        max_concurrent_activities=steps_at_once,
        # Nothing may wait for one worker in particular.
        max_cached_workflows=0,
        disable_eager_activity_execution=True,
        max_heartbeat_throttle_interval=timedelta(seconds=_BEAT_S),
    )
    try:
        async with poller:
            tell(f"{worker.name} serves `{engine.task_queue}` at {engine.address}, {steps_at_once} steps at once")
            await asyncio.Event().wait()
    except RuntimeError as error:
        raise UsageError(f"the Temporal server refuses this worker: {error}", "Check [engine] and its key.") from None
