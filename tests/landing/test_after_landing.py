"""What follows a landing on GitHub."""

import pytest

from tests.support.github import Fault


@pytest.mark.long
def test_the_epic_gets_one_status_comment_that_is_edited_in_place(github):
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt")
    github.wave("--only", 2)
    [comment] = github.hub.posts[1].comments
    assert "1 of 2 leaves landed" in comment.body
    github.wave()
    [comment] = github.hub.posts[1].comments
    assert "2 of 2 leaves landed" in comment.body and "| #3 | landed |" in comment.body


@pytest.mark.long
def test_an_issue_that_cannot_be_closed_stops_no_other_landing(github):
    github.leaf(2, "a.txt")
    github.leaf(3, "b.txt", blocked_by=[2])
    github.server.faults.append(
        lambda r: Fault(422, "No") if r.name == "issues/update" and r.path.endswith("/2") else None
    )
    assert "#2 is landed, but" in github.wave(code=1).stderr
    assert github.landed() == [2, 3] and not github.is_closed(1)
    github.server.faults.clear()
    github.wave()
    assert github.is_closed(2) and github.is_closed(1)
