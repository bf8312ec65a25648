"""What is found before any agent is paid, and what works although GitHub is awkward, on the stand-in."""

import pytest

from orchestrator.commands.init import settings_text
from orchestrator.forge.github import rules
from tests.support.github import rest, specs


def objections(desk):
    return [f"{check.status}: {check.detail}" for check in desk.forge().free_checks() if check.status != "ok"]


def pattern(kind, operator, text):
    return {"type": kind, "parameters": {"operator": operator, "pattern": text}}


@pytest.mark.parametrize("right", ["contents", "issues", "pull_requests", "statuses"])
def test_a_fine_grained_tokens_missing_right_is_found_and_nothing_is_stored(desk, github, server, right):
    server.scopes = None
    server.denied |= {"checks", right}
    assert any(said.startswith("failed") for said in objections(desk))
    assert github.counts() == {"issues": 1, "pulls": 0, "comments": 0}


def test_a_fine_grained_token_is_told_what_it_cannot_see(desk, server):
    server.scopes = ""
    server.denied.add("checks")
    [said] = objections(desk)
    assert said.startswith("warning: GITHUB_TOKEN cannot read check runs")


def test_rules_that_cover_our_branches_are_tried_on_them(desk, hub, server):
    hub.other_rules["orchestrator/*"] = [
        pattern("branch_name_pattern", "starts_with", "feature/"),
        pattern("branch_name_pattern", "regex", "^[a-z]+/"),
        pattern("commit_author_email_pattern", "ends_with", "@acme.example"),
        pattern("commit_message_pattern", "starts_with", "fix: "),
        {"type": "creation", "ruleset_id": 5},
    ]
    kinds = ["branch_name_pattern", "commit_author_email_pattern", "commit_message_pattern", "creation"]
    assert [said.split("`")[1] for said in objections(desk) if said.startswith("failed")] == kinds
    server.may_bypass.add(5)
    desk.world.configure(commits={"title": "fix: {title}"})
    assert [said.split("`")[1] for said in objections(desk)] == kinds[:2]


def test_every_rule_type_of_githubs_description_is_known():
    assert {*rules._LIMITS, *rules._HARMLESS} == set(specs.rule_types())


def test_a_new_rule_type_is_unknown():
    assert rules._restriction({"type": "moon_phase"}, {}).limits == "unknown"


def test_pull_requests_that_are_turned_off_are_named(desk, monkeypatch):
    usual = rest.Rest.repos_get
    monkeypatch.setattr(rest.Rest, "repos_get", lambda self: (200, usual(self)[1] | {"has_pull_requests": False}))
    assert objections(desk) == ["failed: acme/shop has its pull requests turned off"]


def test_a_rule_on_who_merges_is_bypassed_only_if_no_rule_that_we_cannot_judge_would_be(desk, hub, server):
    hub.other_rules["main"] = [{"type": "update", "ruleset_id": 7}]
    assert "so nothing can be merged" in objections(desk)[0]
    server.may_bypass, server.bypass_mode = {7}, "pull_requests_only"
    assert objections(desk) == []
    staging = {"required_deployment_environments": ["staging"]}
    hub.other_rules["main"].append({"type": "required_deployments", "ruleset_id": 7, "parameters": staging})
    [said] = objections(desk)
    assert said.startswith("failed: only a bypass")
    assert "required_deployments" in said


def test_a_branch_in_the_way_is_named(desk, hub):
    hub.move("orchestrator", hub.bare.tip("main"))
    assert "failed: GitHub has a branch named `orchestrator`" in objections(desk)[0]


def test_a_leaf_lands_in_a_renamed_repository(desk, github, hub):
    hub.rename("acme/store")
    assert objections(desk) == ["warning: acme/shop is now acme/store, and is used under that name."]
    desk.forge(repo="acme/store").target(1).prepare()
    desk.forge(repo=None)
    desk.settled(leaf := desk.propose())
    desk.land(leaf)
    assert github.landed() == [2]


def test_a_query_that_takes_too_long_is_asked_in_parts(desk, github, server):
    for number in range(2, 32):
        github.leaf(number)
    server.most_issues = 5
    found = desk.forge().issues(range(1, 32))
    assert len(found) == 31
    assert len(found[1].children) == 30


@pytest.mark.parametrize(
    ("url", "lines"),
    [
        ("git@github.work:acme/shop.git", []),
        ("acme@acme.ghe.com:acme/shop.git", ['api_url = "https://api.acme.ghe.com"']),
        ("https://github.acme.example/acme/shop", ['api_url = "https://github.acme.example/api/v3"']),
    ],
)
def test_init_names_no_api_for_what_may_be_an_ssh_alias(world, url, lines):
    world.git("remote", "add", "origin", url)
    text = settings_text(world.repo, unattended=False)
    assert 'kind = "github"' in text
    assert [line for line in text.splitlines() if line.startswith("api_url")] == lines
