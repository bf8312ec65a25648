"""Any program as an agent: one JSON object in, one out. It is the user's own, and runs outside the sandbox."""

import json
from contextlib import suppress
from dataclasses import asdict

from orchestrator.agents import catalog
from orchestrator.agents.answers import parse
from orchestrator.agents.backend import Job
from orchestrator.agents.failures import Failure, Kind
from orchestrator.agents.programs.launch import launch
from orchestrator.agents.resets import LONGEST_S
from orchestrator.core.environment import agent_env
from orchestrator.core.settings import AgentSettings, Project
from orchestrator.core.usage import Usage

EXIT_OVERLOADED = 75
# No call comes near this many tokens or dollars, and sums of such numbers still fit SQLite's integers.
_ABSURD = 1e12


class CommandBackend:
    async def run(self, job: Job) -> object:
        call = job.call
        question: dict[str, object] = {
            "role": call.role,
            "leaf": call.leaf,
            "read_only": call.read_only,
            "model": job.model,
            "prompt": job.prompt,
            "schema": job.schema,
            "context": dict(call.context),
        }
        if job.agent.effort:
            question["effort"] = job.agent.effort
        if call.pictures:
            question["pictures"] = [asdict(picture) for picture in call.pictures]
        done = await launch(job, [], agent_env(job.project, job.site.path), json.dumps(question) + "\n")
        job.record.log("text", done.stdout)
        reply = None
        with suppress(Failure):
            reply = parse(done.stdout)
        if isinstance(reply, dict) and (usage := _usage(reply.get("usage"))):
            job.bill(usage)
        if isinstance(reply, dict) and isinstance(spent := reply.get("quota_spent"), dict):
            raise _quota_failure(spent)
        if done.code:
            kind = Kind.OVERLOAD if done.code == EXIT_OVERLOADED else Kind.CRASH
            said = (done.stderr.strip() or ("" if reply else done.stdout.strip()))[-500:]
            raise Failure(kind, f"exit status {done.code} {said}".rstrip(), bare=not said)
        if not isinstance(reply, dict) or "output" not in reply:
            said = f"expected one JSON object with `output`, got {done.stdout[:200]!r}"
            raise Failure(Kind.INVALID, said, bare=not done.stdout.strip())
        return reply["output"]

    async def probe(self, project: Project, agent: AgentSettings) -> str:
        return f"found {catalog.argv(project, agent)[0]}; it was not run"


def _quota_failure(said: dict[str, object]) -> Failure:
    """A wait that makes no sense is no wait. The message may still name a time, as a vendor's does."""
    wait_s = said.get("retry_after_s")
    if not isinstance(wait_s, int | float) or not 0 < wait_s < LONGEST_S:
        wait_s = 0
    return Failure(Kind.QUOTA, str(said.get("message") or "the program says so")[:500], wait_s)


def _usage(said: object) -> Usage | None:
    """Those of the reported figures that make sense. With none, the call's usage stays unknown."""
    figures = said.items() if isinstance(said, dict) else ()
    sound = {name: value for name, value in figures if type(value) in (int, float) and 0 <= value < _ABSURD}
    kinds = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    tokens = {kind: int(sound[kind]) for kind in kinds if kind in sound}
    return Usage(**tokens, cost_usd=sound.get("cost_usd")) if tokens or "cost_usd" in sound else None
