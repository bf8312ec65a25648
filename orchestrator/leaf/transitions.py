"""The table of the lifecycle: for each event, the states in which it may happen, and where it may lead from each.
Then the values that stand beside the state: with which states each goes, and which events may set it.

`python -m orchestrator.leaf.transitions` prints the manual's state diagram.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import product
from typing import get_args

from orchestrator.leaf import events
from orchestrator.leaf.record import LeafRecord, Presence, Settling, State, Wait, Waiver

Moves = Mapping[State, tuple[State, ...]]

STATES: tuple[State, ...] = get_args(State)
_IDLE: tuple[State, ...] = ("waiting", "blocked")
_IN_HAND: tuple[State, ...] = ("running", "ready")
_STOPPED: tuple[State, ...] = ("failed", "held", "skipped")
_RESUMED: tuple[State, ...] = ("waiting", "ready")


def _stay(*states: State) -> dict[State, tuple[State, ...]]:
    return {state: (state,) for state in states}


def _go(sources: Iterable[State], *targets: State) -> dict[State, tuple[State, ...]]:
    return dict.fromkeys(sources, targets)


TRANSITIONS: dict[type[events.LeafEvent], Moves] = {
    events.Listed: _stay(*STATES),
    events.Unlisted: _stay(*STATES),
    events.NumberReused: _go(["landed", "held", "reverted", "closed"], "waiting"),
    events.IssueClosed: _go([*_IDLE, *_IN_HAND, *_STOPPED, "reverted"], "closed")
    | {"held": ("closed", "landed"), "skipped": ("closed", "landed"), "closed": ("closed",)},
    events.IssueReopened: {"landed": ("held",), "closed": ("held", *_RESUMED), "reverted": ("reverted", *_RESUMED)},
    events.TakenByOther: _go(_IN_HAND, "skipped"),
    events.GivenBack: {"skipped": _RESUMED},
    events.Waits: _go(_IDLE, *_IDLE),
    events.Claimed: _go(_IDLE, "running"),
    events.Scouted: _stay(*_IDLE) | {"running": ("waiting",)},
    events.EnteredStage: _stay("running"),
    events.Reached: _stay("running"),
    events.Advanced: _stay(*_IN_HAND),
    events.StandsOn: _stay(*_IN_HAND),
    events.BranchMoved: _stay(*_IN_HAND),
    events.Drafted: _stay("running"),
    events.Flaked: _stay(*STATES),
    events.Paused: {"running": ("waiting",)},
    events.Proved: _stay("running"),
    events.FindingsNoted: _stay("running"),
    events.FindingsOwed: _stay(*STATES),
    events.Reviewed: _stay("running"),
    events.HandedOff: {"running": ("ready",)},
    events.Replied: _stay(*_IN_HAND),
    events.Failed: _go(_IN_HAND, "failed"),
    events.PutOnHold: _go(_IN_HAND, "held"),
    events.Implemented: _stay("running"),
    events.Reassumed: _stay("running"),
    events.Declined: _stay("running"),
    events.Asked: _stay("running"),
    events.FoundDone: _go([*_IDLE, *_STOPPED, "closed", "reverted"], "closed") | _stay("running"),
    events.CheckLost: _go([*_IDLE, *_STOPPED, "closed", "reverted"], "reverted"),
    events.Queued: _stay("ready"),
    events.Published: _stay("ready"),
    events.QueueWaits: _stay("ready"),
    events.StandingRead: _stay("ready"),
    events.BroughtUpToDate: _stay("ready"),
    events.MergeBegun: _stay("ready"),
    events.SentToRepair: {"ready": ("waiting",)},
    events.BlockerLost: _go(_IN_HAND, "waiting"),
    events.Landed: _go(STATES, "landed"),
    events.Rebased: _stay(*STATES),
    events.Undone: _go(STATES, "reverted"),
    events.Doubted: _go([*_IDLE, "ready", *_STOPPED, "landed"], "held"),
    events.Deferred: _stay("landed"),
    events.Settled: _stay("landed", "reverted"),
    events.Skipped: _go([*_IDLE, *_IN_HAND, *_STOPPED], "skipped") | _stay("closed", "reverted"),
    events.Approved: {"held": (*_RESUMED, "landed")},
    events.Heard: _stay(*STATES),
    events.Retried: _go([*_IDLE, "ready", *_STOPPED], *_RESUMED),
    events.Rewound: _go([*_IDLE, "ready", *_STOPPED, "reverted"], "waiting"),
    events.RevertQueued: _go(["landed", "held"], "ready"),
    events.RevertFailed: {"ready": ("landed",)},
    events.WorkRemoved: _stay("waiting", "blocked", "failed", "skipped", "closed", "landed", "reverted")
    | {"held": ("held", "failed"), "ready": ("waiting", "landed")},
}

WAITS: dict[State, tuple[Wait, ...]] = {"ready": ("approval", "merge")}

WAIVERS: dict[State, tuple[Waiver, ...]] = {
    "skipped": ("dropped", "released"),
    "reverted": ("dropped", "released"),
    "closed": ("dropped", "released", "completed"),
}

_Pairs = list[tuple[Presence, Settling]]
# A landing is `present` with nothing to settle while its revert is under way.
_AT_WORK: _Pairs = [("absent", "none"), ("redone", "none"), ("present", "none")]
_TAKEN_BACK: list[Presence] = ["reverted", "gone"]
_AFTER_REVERT: list[Settling] = ["to_reopen", "open_again", "to_leave", "left_closed"]
_AFTER_CLOSING: list[Settling] = ["none", "closed"]
_IN_DOUBT: _Pairs = [("doubted", settling) for settling in _AFTER_CLOSING]

LANDINGS: dict[State, _Pairs] = {
    "waiting": _AT_WORK,
    "blocked": _AT_WORK,
    "running": _AT_WORK,
    "ready": _AT_WORK,
    "failed": _AT_WORK,
    "held": [*_AT_WORK, ("reopened", "closed"), *_IN_DOUBT],
    "skipped": [*_AT_WORK, ("reopened", "closed"), *_IN_DOUBT],
    "landed": [("present", "to_close"), ("present", "restored"), ("present", "closed")],
    "reverted": [*product(_TAKEN_BACK, _AFTER_REVERT)],
    "closed": [*_AT_WORK, *_IN_DOUBT, *product(_TAKEN_BACK, _AFTER_CLOSING)],
}

SETTLED: dict[Settling, Settling] = {
    "to_close": "closed",
    "restored": "closed",
    "to_reopen": "open_again",
    "to_leave": "left_closed",
}
"""Where `Settled` leads."""

REOPENED: dict[Settling, Settling] = {"to_leave": "to_reopen", "left_closed": "open_again"}
"""Where `IssueReopened` leads a reverted leaf."""

SET_BY: dict[Wait | Waiver | Presence | Settling, tuple[type[events.LeafEvent], ...]] = {
    "approval": (events.StandingRead,),
    "merge": (events.MergeBegun,),
    "dropped": (events.Skipped,),
    "released": (events.Skipped, events.IssueClosed),
    "completed": (events.IssueClosed, events.FoundDone),
    "present": (
        events.Landed,
        events.Approved,
        events.IssueClosed,
        events.RevertQueued,
        events.RevertFailed,
        events.WorkRemoved,
    ),
    "reopened": (events.IssueReopened,),
    "doubted": (events.Doubted,),
    "redone": (events.Rewound, events.Retried, events.Approved, events.GivenBack, events.IssueReopened),
    "reverted": (events.Undone, events.CheckLost),
    "gone": (events.Undone,),
    "to_close": (events.Landed,),
    "restored": (events.Landed, events.Approved),
    "closed": (events.Settled, events.IssueClosed, events.IssueReopened, events.RevertFailed, events.WorkRemoved),
    "to_reopen": (events.Undone, events.CheckLost, events.IssueReopened),
    "open_again": (events.Settled, events.Undone, events.IssueReopened),
    "to_leave": (events.Undone, events.CheckLost),
    "left_closed": (events.Settled,),
}
"""Any event may clear a value, to `none` or `absent`, if the state that it leads to allows that."""


def impossibility(record: LeafRecord) -> str:
    """The values of a record that do not go together, if there are any."""
    if record.wait not in ("none", *WAITS.get(record.state, ())):
        return f"{record.state} with {record.wait}"
    if record.waiver not in ("none", *WAIVERS.get(record.state, ())):
        return f"{record.state} with {record.waiver}"
    if (record.presence, record.settling) not in LANDINGS[record.state]:
        return f"{record.state} with {record.presence} and {record.settling}"
    return ""


def objection(before: LeafRecord, event: events.LeafEvent, after: LeafRecord) -> str:
    """What this event has led to that the tables forbid, if anything."""
    if after.state not in TRANSITIONS[type(event)][before.state]:
        return after.state
    for name in ("wait", "waiver", "presence", "settling"):
        value = getattr(after, name)
        if value != getattr(before, name) and value in SET_BY and not isinstance(event, SET_BY[value]):
            return str(value)
    return impossibility(after)


# Git and the issue outrank the record, so these come in nearly any state, and their arrows would hide the others.
_FROM_OUTSIDE = (
    events.Landed,
    events.Undone,
    events.Doubted,
    events.IssueClosed,
    events.Skipped,
    events.FoundDone,
    events.CheckLost,
)
_RARE = (events.NumberReused, events.WorkRemoved)


def diagram() -> str:
    """The table as a Mermaid state diagram."""
    arrows: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for event, moves in TRANSITIONS.items():
        for source, targets in moves.items():
            for target in targets:
                if target != source and event not in _RARE:
                    arrows["any" if event in _FROM_OUTSIDE else source, target][event.__name__] = None
    lines = [f"    {source} --> {target}: {', '.join(names)}" for (source, target), names in sorted(arrows.items())]
    return "\n".join(["stateDiagram-v2", '    state "nearly any state" as any', "    [*] --> waiting", *lines])


if __name__ == "__main__":
    print(diagram())
