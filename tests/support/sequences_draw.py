"""Draws a random sequence and plays it: a first wave, some turns, and a last wave.

What is drawn depends on the seed alone, so a seed names the same actions on every commit and every machine.
"""

from random import Random

from tests.support.sequences import Sequence
from tests.support.sequences_agent import AUTHORS
from tests.support.sequences_oracle import LEAVES
from tests.support.sequences_person import ON_BRANCH, ON_TARGET

TURNS = 4

# What is listed twice is drawn twice as often.
KINDS_OF_AUTHOR = [*AUTHORS, "sound", "sound", "stubborn", "clashing"]
WAVES = ["wave", "wave", "wave --no-merge --stack", "wave --only LEAF"]
REPLAYS = ["replay LEAF", "replay LEAF", *(f"replay LEAF --from {stage}" for stage in ("implement", "review", "fix"))]
OTHERS = ["approve LEAF", "approve LEAF", "revert LEAF", "revert LEAF", "skip LEAF", "skip LEAF --release", "merge"]
STEERING = [*REPLAYS, "replay LEAF --from land", *OTHERS, "skip LEAF", "clean", "clean --force"]
NEXT_COMMANDS = [*WAVES * 3, *REPLAYS, "approve LEAF", "merge"]
VERBS = ["approve", "replay", "skip", "revert"]
MEANWHILE = [*ON_TARGET, *["issue", "skip", "word"] * 4, *(f"/{verb}" for verb in [*VERBS, "skip"])]
PARTS = ["agent", "gate"]
# A kill comes after so many calls and green gates, or as soon as the target moves.
KILLS = [*[None] * 12, 1, 2, 3, 4, 6, 8, "landing", "landing"]
KINDS_OF_TURN = [
    *["steer", "target"] * 3,
    *["meanwhile", "branch", "command"] * 2,
    *["unlanded work", "set-up", "issue", "remark", "lost state"],
]


def play(folder, seed):
    """Returns the kinds of things that happened."""
    dice = Random(seed)
    sequence = Sequence(folder, dice.choices(KINDS_OF_AUTHOR, k=len(LEAVES)))
    try:
        begin(sequence, dice)
        for _ in range(TURNS):
            take_turn(sequence, dice)
        sequence.run("wave")
    finally:
        sequence.world.close()
    return sequence.seen


def begin(sequence, dice):
    order = dice.sample(LEAVES, len(LEAVES))
    if dice.random() < 0.25:
        sequence.run_out_of_order(dice.choice(PARTS))
    if dice.random() < 0.4:
        sequence.run_while_a_person_acts(dice.choice(MEANWHILE), dice.randint(0, 6), order)
    else:
        sequence.run(dice.choice([*WAVES, "wave --no-merge --stack"]), order[0], dice.choice(KILLS))


def take_turn(sequence, dice):
    order, command, kill = dice.sample(LEAVES, len(LEAVES)), dice.choice(NEXT_COMMANDS), dice.choice(KILLS)
    match dice.choice(KINDS_OF_TURN):
        case "steer":
            sequence.steer(dice.choice(STEERING), order, kill)
        case "target":
            sequence.change_target(dice.choice(ON_TARGET), dice.random() < 0.5, order, command, kill)
        case "unlanded work":
            sequence.bring_in_or_guard_unlanded_work(order, command, kill)
        case "meanwhile":
            sequence.run_while_a_person_acts(dice.choice(MEANWHILE), dice.randint(0, 3), order)
        case "set-up":
            sequence.run_out_of_order(dice.choice(PARTS))
        case "branch":
            sequence.change_branch(dice.choice(ON_BRANCH), order, command, kill)
        case "issue":
            sequence.change_issue(dice.random() < 0.3, order, command, kill)
        case "remark":
            sequence.remark(order, command, kill)
        case "command":
            sequence.command_in_a_comment(dice.choice(VERBS), order, kill)
        case "lost state":
            sequence.lose_state()
