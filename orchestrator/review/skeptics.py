"""The skeptics' vote on one claim, for leaves and for audits. A run's result outranks a skeptic's opinion."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrator.core.stored.findings import Reproduction, Vote
from orchestrator.engine.journal import Place
from orchestrator.steps.steps import Steps

_TOLD = (
    "You gave a reproduction of this claim. It was run on a clean copy and exited 0, so it shows no fault. It is "
    "quoted in the claim, with its output. Answer again: withdraw, give a reproduction that fails, or give none and "
    "say what in the code shows the fault."
)


@dataclass(frozen=True)
class Ballot:
    """What one skeptic is asked."""

    step: str
    skeptic: int
    stance: str
    claim: Mapping[str, Any]


def ballots(name: str, claim: Mapping[str, Any], stances: Iterable[str]) -> list[Ballot]:
    return [Ballot(f"{name}/skeptic-{n}", n, stance, claim) for n, stance in enumerate(stances, 1)]


async def poll(
    steps: Steps,
    at: Place,
    commit: str,
    claim: Mapping[str, Any],
    stances: Iterable[str],
    ask: Callable[[Ballot], Awaitable[Mapping[str, Any]]],
    *,
    lazy: bool,
    on_vote: Callable[[Vote], None] = lambda _: None,
) -> tuple[Vote, ...]:
    """The skeptics' votes, one after the other until a run shows the fault, or if `lazy` until one confirms it."""

    async def vote(ballot: Ballot, *, may_be_told: bool = True) -> Vote:
        output = await ask(ballot)
        opinion = Vote(output["real"], output["reason"])
        if not output.get("reproduction"):
            return opinion
        reproduction = msgspec.convert(output["reproduction"], Reproduction)
        trial = await steps.reproduce(at._replace(name=f"{ballot.step}/reproduction"), commit, reproduction)
        if trial.outcome == "shown":
            return Vote(True, opinion.reason, reproduction)
        if trial.outcome == "void" or not opinion.real:
            return opinion
        if not may_be_told:
            return Vote(False, opinion.reason, discounted=True)
        told = {**claim, "your_reproduction": output["reproduction"], "its_output": trial.output}
        again = Ballot(f"{ballot.step}/again", ballot.skeptic, f"{ballot.stance}\n\n{_TOLD}", told)
        second = await vote(again, may_be_told=False)
        return second if second.real else replace(second, discounted=True)

    votes: list[Vote] = []
    for ballot in ballots(at.name, claim, stances):
        votes.append(await vote(ballot))
        on_vote(votes[-1])
        if votes[-1].reproduction or (lazy and votes[-1].real):
            break
    return tuple(votes)


def reproduction_among(votes: Iterable[Vote]) -> Reproduction | None:
    return next((vote.reproduction for vote in votes if vote.reproduction), None)
