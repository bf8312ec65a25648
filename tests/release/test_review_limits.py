"""Today's limits on the cost of a review do not throw away a review that a release paid for."""

import pytest

from orchestrator.review.generated import LARGE_CHARS
from tests.support.repos import write
from tests.support.small_workflow import small_workflow
from tests.support.world import finding

pytestmark = pytest.mark.long


def test_a_review_with_a_large_generated_file_and_many_findings_is_not_paid_for_again(world, release):
    release.lend_agent(world)
    small_workflow(world, lenses={"tests": "Tests.", "security": "Holes."}, diff_part_chars=LARGE_CHARS)
    world.leaf(2, "a.txt")
    world.script(role="implement", write={"a.txt": "by hand\n", "uv.lock": "a line\n" * (LARGE_CHARS // 7)})
    findings = [finding(title="One"), finding(title="Two", file="b.txt")]
    world.script(role="review", lens="tests", round=1, prompt_has="+by hand", output={"findings": findings})
    world.script(role="fix", times=3, exit=75)
    release.run(world, "wave", 1, code=4)
    paid = len(world.calls())
    assert len(world.calls(role="skeptic")) == 2

    workflow = ".orchestrator/workflows/leaf.toml"
    write(world.repo, {workflow: (world.repo / workflow).read_text() + "max_findings = 1\n"})
    world.wave()
    assert [call["role"] for call in world.calls()[paid:]] == ["fix", "verify", "verify", "review"]
    assert world.landed() == [2]
