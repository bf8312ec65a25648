"""`try_agent`: a valid answer within three tries, else a failure that says whose it is."""

import asyncio
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from tenacity import AsyncRetrying, retry_if_exception_type

from orchestrator.agents.backend import Backend, Job
from orchestrator.agents.call import Call, Meter, Record, Site
from orchestrator.agents.failures import BUSY, NEEDS_PERSON, PERMANENT, Failure, Kind
from orchestrator.agents.pause import LONGEST_WAIT_S, MOST_WAITS, Caller, Pause, back_off
from orchestrator.agents.proven import Proven
from orchestrator.agents.resets import reset_time
from orchestrator.core.clock import Clock
from orchestrator.core.crashes import crashed
from orchestrator.core.errors import OrchestratorError, Paused, QuotaSpent, SetupFault, StepFailed
from orchestrator.core.secrets.redaction import one_line, redact
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.core.signatures import signature, steady_part

TRIES = 3
_WITHOUT_PICTURES = "\n\nThe pictures could not be sent after all. Do not guess what they show."
# A program is told its leaf's number, and may repeat it.
_ISSUE = re.compile(r"(#|\b(issue|leaf)[ -]#?)(\d+|#)", re.I)
_RESUME = "This fails no leaf, and all work is kept: run the same command again to carry on."


@dataclass
class OpenCall:
    """A call with all that its tries need, and what they leave for each other."""

    project: Project
    call: Call
    agent: AgentSettings
    backend: Backend
    resumes: bool
    """The back end makes its own requests, and keeps its turns and files from one try to the next."""
    site: Site
    meter: Meter
    record: Record
    accept: Callable[[dict[str, Any]], str] | None
    pause: Pause
    caller: Caller
    in_flight: asyncio.Semaphore
    begun: asyncio.Event
    proven: Proven
    over: asyncio.Event
    """Set once this call can no longer prove its role and model."""
    failures: list[Failure] = field(default_factory=list)
    """Those that count against its tries."""
    kept: dict[str, Any] = field(default_factory=dict)
    complaint: str = ""
    tried: int = 0
    fallen_back: bool = False
    wait_s: float = 0
    """Before the next try, beside the shared pause."""

    @property
    def model(self) -> str | None:
        return (self.fallen_back and self.agent.fallback_model) or self.agent.model

    @property
    def endpoint(self) -> str:
        return " ".join(filter(None, [self.agent.backend, self.model]))


async def try_agent(question: OpenCall) -> dict[str, Any]:
    """Raises `StepFailed` if this call is at fault, and `Paused` if every call would fare the same."""
    retrying = AsyncRetrying(retry=retry_if_exception_type(Failure), wait=lambda _: question.wait_s)
    async for attempt in retrying:
        with attempt:
            try:
                answer = await _try_once(question)
            except Failure as failure:
                question.begun.set()
                question.record.log("error", str(failure))
                await _give_up_if_due(question, failure)
                raise
    question.proven.add(question.call.role, question.agent, question.model)
    return answer


async def _try_once(q: OpenCall) -> dict[str, Any]:
    await q.pause.rest(q.caller, last_try=len(q.failures) == TRIES - 1)
    if q.tried and not q.resumes:
        await q.site.reset()
    q.fallen_back |= q.pause.troubled or bool(q.caller.refusals)
    model = q.model
    async with q.in_flight, q.meter.open(q.agent.backend or "", model) as tab:
        q.tried += 1
        q.record.log("try", f"{q.tried}: {q.agent.backend} {model or ''}".rstrip())
        clock = Clock(q.project.settings.limits.agent_timeout_s)
        job = Job(
            q.project, q.call, q.agent, model, q.site, tab, q.record, q.complaint, q.kept,
            q.pause, q.caller, clock, q.begun,
        )  # fmt: skip
        try:
            output = await _run(q, job, clock)
        finally:
            if job.advanced:  # A long call may meet many passing faults. Only those in a row use up its tries.
                q.failures[:] = [old for old in q.failures if old.kind not in BUSY | {Kind.CUT}]
        return await _checked(q, job, output)


async def _run(q: OpenCall, job: Job, clock: Clock) -> object:
    try:
        async with clock.running():
            if q.resumes:
                return await q.backend.run(job)
            async with job.request():
                output = await q.backend.run(job)
                job.answered()
                return output
    except (Failure, OrchestratorError):
        raise
    except Exception as error:
        if clock.expired:
            limit = q.project.settings.limits.agent_timeout_s
            raise Failure(Kind.HANG, f"no answer in {limit:g} s (`limits.agent_timeout_s`)") from None
        raise Failure(Kind.CRASH, f"{type(error).__name__}: {error}") from error


async def _checked(q: OpenCall, job: Job, output: object) -> dict[str, Any]:
    if q.call.read_only and (changed := await q.site.illegal_edits()):
        await q.site.reset()
        q.kept.clear()
        q.record.save({})
        raise Failure(Kind.TRESPASS, ", ".join(changed[:10]))
    answer = job.checked(output)
    if q.accept and (objection := q.accept(answer)):
        raise Failure(Kind.INVALID, objection)
    q.record.log("output", json.dumps(answer, ensure_ascii=False, indent=2))
    return answer


async def _give_up_if_due(q: OpenCall, failure: Failure) -> None:
    """Returns if there is to be another try."""
    said = _said(failure)
    q.wait_s = 0
    # Words alone stop no other leaf. If they are true of the account, the next leaf is told the same.
    suspicion = f"{q.endpoint}: {failure.kind}" if failure.is_guess else ""
    if failure.kind in NEEDS_PERSON:
        hint = f"Put that right; `orchestrator doctor` checks it. {_RESUME}"
        raise SetupFault(f"{q.endpoint}: {said}", hint).suspecting(suspicion)
    if failure.kind is Kind.QUOTA or failure.retry_after_s > LONGEST_WAIT_S:
        raise _quota_spent(q, failure, said).suspecting(suspicion)
    if failure.names_wait:
        if q.pause.endless:
            raise Paused(f"{q.endpoint} has answered no call after {MOST_WAITS} waits: {said}", _RESUME)
        return
    if failure.kind is Kind.REFUSAL and q.agent.fallback_model not in (None, q.model):
        q.fallen_back = True
        return
    if failure.kind in (Kind.REJECTED, Kind.OVERFLOW) and q.call.pictures:
        q.record.log("error", "The issue's pictures were not read: the request is sent again without them.")
        q.call = replace(q.call, pictures=(), own=q.call.own + _WITHOUT_PICTURES)
        return
    if failure.is_servers and failure.kind in PERMANENT:
        raise Paused(f"{q.endpoint}: {said}", _RESUME).suspecting(suspicion)
    if failure.kind is Kind.REJECTED:
        await _blame_setup_if_unproven(q, said)

    q.failures.append(failure)
    q.wait_s = back_off(q.project.settings.limits.retry_wait_s, len(q.failures))
    if failure.kind in (Kind.INVALID, Kind.TRESPASS):
        q.complaint = f"An earlier answer to this was not accepted ({failure}). Answer again without that fault."
    if failure.kind not in PERMANENT and len(q.failures) < TRIES:
        return
    if failure.kind in BUSY and await _gets_tries_back(q, failure, said):
        return
    if failure.kind is Kind.CRASH and failure.__cause__:
        raise crashed(failure.__cause__)
    q.record.save({})  # Whoever asks again must not resume a conversation that led nowhere.
    how = "cannot go on" if failure.kind in PERMANENT else f"failed {TRIES} tries"
    hint = "Set a `fallback_model` for this role." if failure.kind is Kind.REFUSAL and not q.fallen_back else ""
    raise StepFailed(f"the {q.call.role} agent {how}: {said}", hint, refusal=await _signature(q, failure, said))


def _said(failure: Failure) -> str:
    return one_line(redact(str(failure)))[:1000]


def _quota_spent(q: OpenCall, failure: Failure, said: str) -> QuotaSpent:
    now = time.time()
    until = reset_time(failure.detail, now)
    if not until and failure.retry_after_s:
        until = now + failure.retry_after_s
    hint = _RESUME
    if not q.project.settings.fallback:
        hint += " With `[agents.fallback]`, another model would take over."
    if failure.kind is Kind.QUOTA:
        return QuotaSpent(f"{q.endpoint}: {said}", hint, until)
    return QuotaSpent(f"{q.endpoint} asks for a wait of {failure.retry_after_s / 3600:.1f} hours: {said}", hint, until)


async def _is_proven(q: OpenCall) -> bool:
    q.over.set()
    with q.pause.absent(q.caller):
        return await q.proven.holds(q.call.role, q.agent, q.model)


async def _blame_setup_if_unproven(q: OpenCall, said: str) -> None:
    if not await _is_proven(q):
        raise SetupFault(
            f"{q.endpoint} has never answered the role `{q.call.role}`: {said}",
            f"Check the role's settings and its server; `orchestrator doctor` makes a call like it. {_RESUME}",
        )


async def _gets_tries_back(q: OpenCall, failure: Failure, said: str) -> bool:
    """For a call whose last try was turned away. A rate limit is never the call's own fault."""
    blamed = await q.pause.blame(q.caller, repeatedly=q.failures[-2].kind in BUSY)
    if blamed == "outage":
        raise Paused(f"{q.endpoint} turned away every agent for all of its tries: {said}", _RESUME)
    if blamed == "call" and failure.kind is not Kind.RATE_LIMIT:
        return False
    q.caller.forgive()
    q.failures[:] = [old for old in q.failures if old.kind not in BUSY]
    if len(q.failures) == TRIES - 1:  # The next would be its last again, and would never look like an outage.
        q.failures.pop()
    q.wait_s = 0
    return True


async def _signature(q: OpenCall, failure: Failure, said: str) -> str:
    """Empty where the words are only ours, as for a limit that a large leaf reaches."""
    # An overflow is a matter of this prompt's size only if some prompt has fitted.
    never_fits = failure.kind is Kind.OVERFLOW and not await _is_proven(q)
    is_cut = failure.kind is Kind.CUT and not failure.bare
    if failure.kind in (Kind.REFUSAL, Kind.REJECTED) or never_fits or is_cut:
        # A vendor names positions and request ids, which differ from leaf to leaf.
        return f"{q.endpoint}: " + re.sub(r"\w*\d\w*", "N", said)
    if failure.kind is Kind.OVERFLOW and failure.is_guess:
        # Words spare no failure the comparison. Two prompts that really are too long differ in their counts of tokens.
        return f"{q.endpoint}: " + re.sub(r"\b(?!\d+\b)\w*\d\w*", "N", said)
    if failure.kind in (Kind.CRASH, Kind.INVALID, Kind.TRESPASS) and not failure.bare:
        steady = steady_part([_said(tried) for tried in q.failures if tried.kind is failure.kind])
        return signature(q.endpoint, _ISSUE.sub("#", steady))
    return ""
