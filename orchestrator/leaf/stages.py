"""The stages of a leaf, and the names of the steps in them. Both are stored, so they never change."""

import re
from enum import Enum, StrEnum, auto
from typing import assert_never


class Stage(StrEnum):
    """In the order of the pipeline."""

    SCOUT = "scout"
    IMPLEMENT = "implement"
    PROVE = "prove"
    REVIEW = "review"
    VALIDATE = "validate"
    FIX = "fix"
    DEFER = "defer"
    LAND = "land"

    def is_before(self, other: "Stage") -> bool:
        order = list(Stage)
        return order.index(self) < order.index(other)


class Rewind(Enum):
    """How much `replay --from` a stage does over."""

    WORK = auto()
    REVIEW = auto()
    LANDING = auto()


def rewind_of(stage: Stage) -> Rewind:
    match stage:
        case Stage.SCOUT | Stage.IMPLEMENT:
            return Rewind.WORK
        case Stage.PROVE | Stage.REVIEW | Stage.VALIDATE | Stage.FIX:
            return Rewind.REVIEW
        case Stage.DEFER | Stage.LAND:
            return Rewind.LANDING
        case _:
            assert_never(stage)


LAST_FIX = "last-fix"
"""Starts the names of the steps that review the last round's fix."""
LANDING = "land"
LANDING_GATES = "land/gates"


def round_name(number: int) -> str:
    return f"round-{number}"


def fix_name(round_number: int) -> str:
    return f"{round_name(round_number)}/fix"


def repair_name(number: int) -> str:
    return f"repair-{number}"


def round_of(step: str) -> int | None:
    """The review round that a step's name, or the start of one, belongs to."""
    found = re.match(r"round-(\d+)(?:/|$)", step)
    return int(found[1]) if found else None


def is_under(step: str, prefix: str) -> bool:
    """Whether a step has this name, or is a part of the one that has it."""
    return bool(prefix) and f"{step}/".startswith(f"{prefix}/")
