"""A review needs two commits, and no leaf."""

import shutil
from dataclasses import replace

import pytest
from msgspec import structs

from orchestrator.core.errors import StepFailed
from orchestrator.review.generated import LARGE_CHARS
from orchestrator.review.lenses import Scope
from orchestrator.review.reviewing import review
from tests.support.inquiries import inquire
from tests.support.repos import commit
from tests.support.small_workflow import small_workflow
from tests.support.world import finding


@pytest.fixture
def base(world):
    shutil.rmtree(world.issues)
    small_workflow(world, lenses={"tests": "Tests.", "security": "Holes."})
    return world.git("rev-parse", "HEAD")


def reviewed(world, base, new, **workflow):
    def action(inquiry):
        inquiry = replace(inquiry, workflow=structs.replace(inquiry.workflow, **workflow))
        return review(inquiry, Scope("branch", base, new))

    return inquire(world.repo, base, action)


def test_lenses_and_skeptics_judge_two_commits_of_a_plain_repository(world, base):
    new = commit(world.repo, {"a.txt": "changed\n"})
    world.script(role="review", output={"findings": [finding(title="Real"), finding(title="Taste", file="b.txt")]})
    world.script(role="skeptic", prompt_has='"title": "Taste"', output={"real": False})

    result = reviewed(world, base, new)

    assert [(found.title, found.fate) for found in result.findings] == [("Real", "confirmed"), ("Taste", "refuted")]
    assert [(found.title, found.lenses) for found in result.confirmed] == [("Real", ("tests", "security"))]
    assert ["+changed" in call["prompt"] for call in world.calls(role="review")] == [True, True]


def test_a_lower_limit_on_findings_throws_away_no_vote_that_is_paid_for(world, base):
    new = commit(world.repo, {"a.txt": "changed\n"})
    world.script(role="review", output={"findings": [finding(title="One"), finding(title="Two", file="b.txt")]})
    with pytest.raises(StepFailed, match="`max_findings` is 1"):
        reviewed(world, base, new, max_findings=1)
    result, paid = reviewed(world, base, new), len(world.calls())

    assert reviewed(world, base, new, max_findings=1) == result
    assert len(world.calls()) == paid


def test_a_file_that_the_settings_now_call_generated_is_not_reviewed_again(world, base):
    new = commit(world.repo, {"a.txt": "changed\n", "types.ts": "a line\n" * (LARGE_CHARS // 7)})
    reviewed(world, base, new)
    world.configure(after_edit={"types": {"run": "true", "if_changed": ["schema"], "makes": ["types.ts"]}})

    reviewed(world, base, new)

    assert len(world.calls()) == 2
