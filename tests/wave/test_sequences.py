"""A short sample of the random sequences of `make chaos`."""

import pytest

from tests.support import sequences


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.long
def test_no_sequence_of_commands_and_a_persons_actions_breaks_an_invariant(tmp_path, seed):
    sequences.play(tmp_path, seed)
