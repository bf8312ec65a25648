"""The one flow for pull requests, through each adapter: on GitHub's stand-in and a real Gitea."""

from dataclasses import replace

import pytest

from tests.forge.conftest import Desk
from tests.support.github import TOKEN
from tests.support.repos import commit
from tests.support.world import wait_until


class OnGitHub(Desk):
    author = "colleague"

    def push(self, files):
        self.world.hub.push("main", files)

    def require_an_approval(self):
        self.world.hub.people["another"] = "write"
        self.world.hub.protect(approvals=1)

    def shown(self):
        [pull] = self.world.hub.pulls
        return pull.body, pull.reviewers

    def make_a_draft(self):
        self.world.hub.pulls[0].draft = True


class OnGitea(Desk):
    author = "writer"

    def push(self, files):
        commit(self.world.repo, files)
        self.world.push("HEAD:main")

    def require_an_approval(self):
        self.world.protect(required_approvals=1)

    def shown(self):
        [pull] = self.world.pulls()
        return pull["body"], [user["login"] for user in pull["requested_reviewers"] or []]

    def make_a_draft(self):
        self.world.call("PATCH", "/pulls/2", title="[WIP] Leaf 2")


@pytest.fixture(params=["github", pytest.param("gitea", marks=pytest.mark.long)])
def desk(request, monkeypatch):
    world = request.getfixturevalue(request.param)
    if request.param == "gitea":
        monkeypatch.setenv("GITEA_TOKEN", world.server.tokens["operator"])
        return OnGitea(world)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    return OnGitHub(world)


def test_a_pull_request_follows_the_template_and_the_issues_author_is_asked_to_review_it_once(desk):
    desk.push({".github/PULL_REQUEST_TEMPLATE.md": "\ufeff## Summary\r\n<!-- Be brief -->\r\n- [x] I ran it\r\n"})
    desk.world.issue(2, "Two")
    desk.require_an_approval()
    leaf = desk.propose()
    for _ in range(2):
        assert "needs an approval" in desk.standing(leaf).detail
    body, reviewers = desk.shown()
    assert body.startswith("## Summary\n\nWhy.\n\n- [ ] I ran it\n\nOrchestrator-Leaf: #2")
    assert reviewers == [desk.author]


def test_our_draft_is_lifted_with_a_commit_that_says_why_and_a_persons_draft_stays(desk):
    leaf = replace(desk.propose(draft=True), draft=False, subject_form="fix: {title}")
    desk.target.propose(leaf)
    wait_until(lambda: desk.standing(leaf).kind == "clear")
    message = desk.git.run("log", "-1", "--format=%B", desk.target.published(leaf.branch))
    assert message.startswith("fix: Run CI again\n\nOrchestrator-Leaf: #2")
    desk.make_a_draft()
    desk.target.propose(leaf)
    assert desk.standing(leaf).kind == "approval"


def test_the_epics_author_is_asked_to_review_its_branch(desk):
    desk.require_an_approval()
    desk.forge(target="epic-branch")
    desk.target.prepare()
    desk.target._remote.push(desk.target.name, desk.change().commit, desk.target.head())
    desk.target.deliver("Epic", "All.")
    assert desk.shown()[1] == [desk.author]
