"""A short sample of the random sequences of `make chaos`."""

import re

import pytest

from tests.support import sequences, sequences_draw


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.long
def test_no_sequence_of_commands_and_a_persons_actions_breaks_an_invariant(tmp_path, seed):
    sequences_draw.play(tmp_path, seed)


def merge_the_other_side(sequence):
    sequence.run("wave --only LEAF", 2)
    sequence.change_target("merge other side", False, (2, 3, 4), "wave --only LEAF", None)
    sequence.run("wave --only LEAF", 4)


def merge_half_the_edits(sequence):
    sequence.run("wave --only LEAF", 3)
    sequence.bring_in_or_guard_unlanded_work((3, 2, 4), "wave --only LEAF", None)


def guard_a_reviewed_edit(sequence):
    sequence.run("wave --no-merge --only LEAF", 2)
    sequence.bring_in_or_guard_unlanded_work((2, 3, 4), "wave --only LEAF", None)


def skip_and_lose_the_state(sequence):
    sequence.run("skip LEAF", 2)
    sequence.lose_state()
    sequence.run("wave --only LEAF", 2)


def remark_on_reviewed_work(sequence):
    sequence.run("wave --no-merge --only LEAF", 2)
    sequence.remark((2, 3, 4), "wave --only LEAF", None)


def revert_land_again_and_lose_the_state(sequence):
    sequence.run("wave --only LEAF", 2)
    sequence.command_in_a_comment("revert", (2, 3, 4), None)
    sequence.run("replay LEAF", 2)
    sequence.lose_state()
    sequence.run("wave --only LEAF", 2)


STORIES = {
    "content": (merge_the_other_side, "#4 landed without its blocker"),
    "steps": (merge_half_the_edits, "we closed {3}, which is not done"),
    "renames": (guard_a_reviewed_edit, "with no approval"),
    "skip": (skip_and_lose_the_state, "landed though it was skipped"),
    "words": (remark_on_reviewed_work, "which no agent read"),
    "replies": (revert_land_again_and_lose_the_state, "no revert was asked for"),
}


@pytest.mark.parametrize("fix", sequences.FIXES)
@pytest.mark.long
def test_the_oracle_finds_each_fault_when_its_fix_is_taken_out(tmp_path, fix):
    story, complaint = STORIES[fix]
    sequence = sequences.Sequence(tmp_path, ["sound", "asking", "sound"], without=fix)
    with pytest.raises(AssertionError, match=re.escape(complaint)):
        story(sequence)
