"""The executor that hands each step to a worker. A step's dispatches are numbered, so a resumed one attaches."""

import asyncio
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from orchestrator.agents.call import Record
from orchestrator.core.errors import Paused, QuotaSpent, SetupFault, StepFailed, UsageError
from orchestrator.core.roles import Role
from orchestrator.core.secrets.redaction import without_secrets
from orchestrator.core.settings import Project, Settings
from orchestrator.engine.budget import StepMeter
from orchestrator.engine.executor import AgentJob, Answer, GateJob
from orchestrator.engine.temporal import billing
from orchestrator.engine.temporal.dispatch import Dispatcher, Lost
from orchestrator.engine.temporal.messages import Order, Pulse, Receipt, Try
from orchestrator.engine.temporal.transit import Transit, remote_url, without_login
from orchestrator.gates.after_edit import Edited, EditJob
from orchestrator.gates.reproductions import ReproductionJob, ReproductionResult
from orchestrator.gates.running import GateResult
from orchestrator.git.history_names import NamePacker
from orchestrator.git.repository import Git
from orchestrator.workspace.base_hosts import base_of

_ERRORS = {"paused": Paused, "setup": SetupFault, "refused": UsageError}


class TemporalExecutor:
    def __init__(self, project: Project, git: Git) -> None:
        self._project, self._git = project, git
        ours = self._settings = project.settings
        if not (url := remote_url(project, git)):
            raise UsageError(
                "commits reach the workers through a git remote, and there is none", "Set `[engine] remote`."
            )
        sent = Settings(agents=ours.agents, prices=ours.prices, workspace=ours.workspace, gates=ours.gates)
        self._order = Order(without_login(url), replace(sent, limits=ours.limits, base=ours.base))
        if without_secrets(plain := msgspec.to_builtins(self._order)) != plain:
            raise UsageError(
                f"{project.settings_file} holds a password or key, and the settings go to the workers",
                "Put it in each worker's environment, and name it in `[workspace] pass_env` or `api_key_env`.",
            )
        self._dispatcher, self._transit = Dispatcher(project), Transit(git, url, ours.base)
        self._names = NamePacker(git, ours.base)
        self._in_flight = asyncio.Semaphore(ours.limits.calls_at_once)
        self._busy_until: dict[object, float] = {}
        self._used = False

    async def check(self, roles: Iterable[Role], model: str | None = None) -> None:
        await self._check(replace(self._order, roles=tuple(roles), model=model))

    async def try_models(self, roles: Iterable[Role]) -> Receipt:
        """One worker makes `doctor`'s paid calls, with its own keys and programs."""
        return await self._check(replace(self._order, roles=tuple(roles), try_models=True))

    async def ask(self, job: AgentJob, meter: StepMeter, record: Record) -> Answer:
        agent = self._settings.agent(job.call.role)
        endpoint, model = (agent.backend, agent.base_url), job.call.model or agent.model

        def hear(pulse: Pulse) -> None:
            self._busy_until[endpoint] = max(self._busy_until.get(endpoint, 0), time.monotonic() + pulse.busy_s)

        async with self._in_flight:
            while True:
                while (wait_s := self._busy_until.get(endpoint, 0) - time.monotonic()) > 0:
                    await asyncio.sleep(wait_s)
                name, kept, order = await self._prepare(job.id, job.call.leaf, job.commit, record)
                await self._dispatcher.find_worker()
                async with meter.open(agent.backend or "", model) as tab:
                    ceilings = billing.reserve_ceilings(meter, tab.call, read_only=job.call.read_only)
                    order = replace(order, agent=job, ceilings=ceilings, **kept.get("resume", {}))
                    unknown = Try(agent.backend or "", model, time.time(), time.time())
                    receipt = await self._dispatch(name, order, hear, lost=[unknown])
                    billing.settle(meter, tab.call, name, receipt.pulse.tries)
                hear(receipt.pulse)
                if (answer := _noted(receipt, kept, record).answer) is not None:
                    if answer.commit != job.commit and not await self._transit.receive(job.call.leaf, answer.commit):
                        raise StepFailed(f"the commit {answer.commit} that {receipt.worker} made is not on the remote")
                    return answer

    async def gates(self, job: GateJob, record: Record) -> list[GateResult]:
        while True:
            name, kept, order = await self._prepare(job.id, job.leaf, job.commit, record)
            receipt = await self._dispatch(name, replace(order, gates=job), lambda _: None, lost=[])
            if _noted(receipt, kept, record).kind == "done":
                return receipt.gates

    async def edit(self, job: EditJob, record: Record) -> Edited:
        while True:
            name, kept, order = await self._prepare(job.id, job.leaf, job.commit, record)
            receipt = await self._dispatch(name, replace(order, edit=job), lambda _: None, lost=[])
            if _noted(receipt, kept, record).kind == "done" and (edited := receipt.edited):
                if not await self._transit.receive(job.leaf, edited.commit):
                    raise StepFailed(f"the commit {edited.commit} that {receipt.worker} made is not on the remote")
                return edited

    async def reproduce(self, job: ReproductionJob, record: Record) -> ReproductionResult:
        while True:
            name, kept, order = await self._prepare(job.id, job.leaf, job.commit, record)
            receipt = await self._dispatch(name, replace(order, trial=job), lambda _: None, lost=[])
            if _noted(receipt, kept, record).kind == "done" and receipt.trial:
                return receipt.trial

    async def tidy(self, leaf: int) -> None:
        await self._transit.tidy(leaf)

    async def close(self) -> None:
        """Refs of no leaf go now, a killed coordinator's too. A step that then misses one has it sent again."""
        if self._used:
            with suppress(Paused):
                await self._transit.tidy(None)

    async def _check(self, order: Order) -> Receipt:
        return _accepted(await self._dispatcher.run(f"check-{uuid.uuid4().hex}", order, lambda _: None))

    async def _prepare(
        self, job: str, leaf: int | None, commit: str, record: Record
    ) -> tuple[str, dict[str, Any], Order]:
        kept = record.load() or {}
        self._used = True
        await self._transit.send(leaf, commit, again=bool(kept.get("missed")))
        if (base := await asyncio.to_thread(base_of, self._project, self._git, commit)) and base != commit:
            await self._transit.send(None, base, again=bool(kept.get("missed")))
        if names := base and await asyncio.to_thread(self._names.pack, base):
            await self._transit.send(None, names, again=bool(kept.get("missed")))
        return f"step-{job}-{kept.get('dispatch', 0)}", kept, replace(self._order, base=base, names=names)

    async def _dispatch(self, name: str, order: Order, hear: Callable[[Pulse], None], lost: list[Try]) -> Receipt:
        """`lost` is billed for a dispatch that gave no receipt."""
        try:
            return await self._dispatcher.run(name, order, hear)
        except Lost as error:
            kind: Literal["cancelled", "paused"] = "cancelled" if error.cancelled else "paused"
            receipt = Receipt("Temporal", kind, error.message, error.hint, pulse=Pulse(lost))
            return replace(receipt, checkpoint=order.checkpoint, snapshot=order.snapshot)


def _noted(receipt: Receipt, kept: dict[str, Any], record: Record) -> Receipt:
    """Log it. Unless it is final, whoever asks next makes a new dispatch, which goes on from this one's last turn."""
    for kind, text in receipt.transcript:
        record.log(kind, text)
    if receipt.kind not in ("done", "failed"):
        resume = {"checkpoint": receipt.checkpoint, "snapshot": receipt.snapshot}
        record.save({"dispatch": kept.get("dispatch", 0) + 1, "resume": resume, "missed": receipt.kind == "missing"})
    if receipt.kind == "missing" and kept.get("missed"):
        raise Paused(f"{receipt.worker}: {receipt.message}", "It must use the same `[engine] remote`.")
    return _accepted(receipt)


def _accepted(receipt: Receipt) -> Receipt:
    message = f"{receipt.message} (on {receipt.worker})"
    if receipt.kind == "failed":
        raise StepFailed(message, receipt.hint, receipt.refusal)
    if receipt.kind == "quota":
        raise QuotaSpent(message, receipt.hint, receipt.until).suspecting(receipt.suspicion)
    if kind := _ERRORS.get(receipt.kind):
        error = kind(message, receipt.hint)
        raise error.suspecting(receipt.suspicion) if isinstance(error, Paused) else error
    return receipt
