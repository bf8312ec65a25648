"""A proof needs two commits, and no leaf."""

import shutil

import pytest

from orchestrator.proof.claim import ProofClaim
from orchestrator.proof.proving import prove
from tests.support.inquiries import inquire
from tests.support.repos import commit


@pytest.mark.parametrize(
    ("test", "verdict", "untested"),
    [('test "$(add 2 3)" = 5', "proven", []), ('test "$(add 2 0)" = 2', "unproven", ["add.sh"])],
)
def test_runs_judge_two_commits_of_a_plain_repository(world, test, verdict, untested):
    shutil.rmtree(world.issues)
    world.configure(gates={"test": "sh tests/test_add.sh"}, proof={"gate": "test"})
    base = commit(world.repo, {"add.sh": "add() { echo $(($1 - $2)); }\n", "tests/test_add.sh": ". ./add.sh\n"})
    new = commit(world.repo, {"add.sh": "add() { echo $(($1 + $2)); }\n", "tests/test_add.sh": f". ./add.sh\n{test}\n"})

    proof = inquire(world.repo, base, lambda inquiry: prove(inquiry, new, ProofClaim(is_bug=True)))

    assert proof.verdict == verdict
    assert [spot.file for spot in proof.untested] == untested
    assert proof.commit == new
