"""`gather` makes one epic of loose issues, and keeps it current."""

import json

from orchestrator.commands.gather import relisted


def gather(world, *args):
    return json.loads(world.run("gather", "--json", *args).stdout)


def test_a_label_gives_one_epic_that_follows_it(world):
    world.issue(2, "Two", labels=["Debt"], parent=1)
    world.issue(3, "Three", labels=["debt"])
    world.issue(4, "Four", labels=["debt"])
    world.issue(5, "Five", labels=["idea"])
    first = gather(world, "--label", "debt")
    assert first["leaves"] == [2, 3, 4]
    world.issue(3, "Three", labels=["debt"], state="closed")
    world.issue(4, "Four")
    world.issue(50, "Fifty", labels=["debt"])
    assert gather(world, "--label", "debt") == {"epic": first["epic"], "leaves": [2, 3, 50]}


def test_a_milestone_and_named_issues_add_up(world):
    world.issue(2, "Two", milestone="1.10")
    world.issue(3, "Three", milestone="1.1")
    world.issue(4, "Four")
    assert "#99 is no issue" in world.run("gather", "99", code=2).stderr
    assert gather(world, "#4", "--milestone", "1.10")["leaves"] == [2, 4]


def test_on_github_no_issue_changes_its_parent(github):
    github.server.page_size = 2
    for number in (2, 3, 4):
        github.issue(number, "Loose", labels=["tech debt"], parent=1)
    github.hub.posts[2].milestone = "v1"
    selection = ("--label", "Tech Debt", "--milestone", "v1")
    first = gather(github, *selection)
    assert first["leaves"] == [2]
    github.hub.posts[3].milestone = "v1"
    assert gather(github, *selection) == {"epic": first["epic"], "leaves": [2, 3]}
    assert [github.hub.posts[number].parent for number in (2, 3)] == [1, 1]


def test_an_update_keeps_what_people_wrote():
    body = "Keep the API.\r\n- [x] #2 (after #3)\r\n- [ ] #4\r\n\r\nThanks."
    assert relisted(body, [2, 5], {4}) == "Keep the API.\r\n- [ ] #5\n- [x] #2 (after #3)\r\n\r\nThanks."
