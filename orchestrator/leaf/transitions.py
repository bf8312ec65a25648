"""The table of the lifecycle: for each event, the states in which it may happen, and where it may lead from each.

`python -m orchestrator.leaf.transitions` prints the manual's state diagram.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import get_args

from orchestrator.leaf import events
from orchestrator.leaf.record import State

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
    events.Advanced: _stay("running"),
    events.BranchMoved: _stay(*_IN_HAND),
    events.Drafted: _stay("running"),
    events.Flaked: _stay(*STATES),
    events.Paused: {"running": ("waiting",)},
    events.Proved: _stay("running"),
    events.FindingsNoted: _stay("running"),
    events.FindingsOwed: _stay(*_IN_HAND),
    events.Reviewed: _stay("running"),
    events.HandedOff: {"running": ("ready",)},
    events.Failed: _go(_IN_HAND, "failed"),
    events.PutOnHold: _go(_IN_HAND, "held"),
    events.Implemented: _stay("running"),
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
    events.Deferred: _stay("landed"),
    events.Settled: _stay("landed", "reverted"),
    events.Skipped: _go([*_IDLE, *_IN_HAND, *_STOPPED], "skipped") | _stay("closed", "reverted"),
    events.Approved: {"held": _RESUMED},
    events.Retried: _go([*_IDLE, "ready", *_STOPPED], *_RESUMED),
    events.Rewound: _go([*_IDLE, "ready", *_STOPPED, "reverted"], "waiting"),
    events.RevertQueued: _go(["landed", "held"], "ready"),
    events.RevertFailed: {"ready": ("landed",)},
    events.WorkRemoved: _stay("waiting", "blocked", "failed", "skipped", "closed", "landed", "reverted")
    | {"held": ("held", "failed"), "ready": ("waiting", "landed")},
}

# Git and the issue outrank the record, so these come in nearly any state, and their arrows would hide the others.
_FROM_OUTSIDE = (events.Landed, events.Undone, events.IssueClosed, events.Skipped, events.FoundDone, events.CheckLost)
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
