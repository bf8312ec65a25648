"""`draft`: from a goal to an epic."""

import json
import shutil

import pytest

from orchestrator.audit.drafting.checks import BadDraft, check_files, ordered_leaves
from orchestrator.audit.drafting.records import Goal
from orchestrator.planning.footprint import Tree
from tests.support.repos import commit

GOAL = "Drop the old date format. Depends on #99"


def leaf(title, *files, **more):
    return {"title": title, "detail": "Do it. Blocked by #77.", "files": list(files), "size": "small"} | more


def answer(world, *leaves, **rule):
    cause = {"title": "Dates", "detail": "Two formats.", "finding_ids": [Goal(GOAL).id], "leaves": list(leaves)}
    world.script(role="diagnose", output={"causes": [cause]}, **rule)


def drafted(world, *args):
    return json.loads(world.run("draft", *args, "--json").stdout)


def planned(world, epic):
    return {row["title"]: row for row in json.loads(world.run("plan", epic, "--json").stdout)["leaves"]}


def test_leaves_of_all_causes_are_put_after_those_that_they_need():
    causes = [{"leaves": [leaf("a")]}, {"leaves": [leaf("b", needs=["c"]), leaf("c"), leaf("d", needs=[1])]}]
    found = [(item["title"], item["needs"]) for item in ordered_leaves(causes)]
    assert found == [("a", []), ("c", []), ("b", [2]), ("d", [3])]


@pytest.mark.parametrize(
    ("leaves", "why"),
    [
        ([], "0 leaves"),
        ([leaf(str(n), "a.py") for n in range(51)], "51 leaves"),
        ([leaf("a", "a.py", needs=[2]), leaf("b", "a.py", needs=[1])], "cycle"),
        ([leaf("a", "a.py", needs=[1])], "cycle"),
        ([leaf("a", "a.py", needs=[7])], "no leaf"),
        ([leaf("a")], "needs `files`"),
        ([leaf("a", "typo.py")], "typo.py: not in the repository"),
        ([leaf("a", "lib/*.rb")], "not in the repository"),
        ([leaf("a", "../a.py", new_files=["../a.py"])], r"\.\./a.py"),
    ],
)
def test_a_draft_that_cannot_run_is_refused(leaves, why):
    with pytest.raises(BadDraft, match=why):
        check_files(ordered_leaves([{"leaves": leaves}]), Tree(["a.py", "lib/b.py"]))


def test_what_was_shown_is_filed_for_free_and_once_even_without_the_state_folder(world):
    new = leaf("Read", "b.txt", "c.txt", new_files=["c.txt"], needs=[1])
    answer(world, leaf("Write", "a.txt"), new, leaf("Tidy", "a.txt"))
    shown = world.run("draft", GOAL).stdout
    assert "b.txt, c.txt (new)" in shown
    assert "Forecast:" in shown
    assert [path.name for path in world.issues.glob("*.md")] == ["1.md"]

    commit(world.repo, {"a.txt": "moved on\n"})
    filed = drafted(world, GOAL.upper(), "--file-epic")
    rows = planned(world, filed["epic"])
    assert [row["blocked_by"] for row in rows.values()] == [[], [rows["Write"]["id"]], [rows["Write"]["id"]]]
    assert [row["blocked_by"] for row in filed["leaves"]] == [row["blocked_by"] for row in rows.values()]

    shutil.rmtree(world.state)
    assert drafted(world, GOAL, "--file-epic")["epic"] == filed["epic"]
    assert len(list(world.issues.glob("*.md"))) == 5
    assert len(world.calls()) == 1


def test_the_agent_is_told_why_and_a_draft_that_never_holds_files_nothing(world):
    answer(world, leaf("Write", "typo.txt", new_files=[]))
    assert "typo.txt" in world.run("draft", GOAL, "--file-epic", code=1).stderr
    assert ["not in the repository" in call["prompt"] for call in world.calls()] == [False, True, True]
    assert [path.name for path in world.issues.glob("*.md")] == ["1.md"]
    answer(world, leaf("Write", "a.txt"))
    assert drafted(world, GOAL)["leaves"][0]["files"] == ["a.txt"]


def test_an_issue_that_is_split_keeps_its_links(world):
    world.leaf(2, "README.md", title="Before")
    world.leaf(3, title="Too large", body="Do everything.", blocked_by=[2])
    world.leaf(4, "README.md", title="After", blocked_by=[3])
    answer(world, leaf("Write", "a.txt"), leaf("Read", "b.txt"))
    assert drafted(world, "--from", 3)["epic"] is None
    assert "Do everything." in world.calls()[0]["prompt"]
    assert drafted(world, "--from", "#3", "--file-epic")["epic"] == 3
    waves = json.loads(world.run("plan", 1, "--json").stdout)["waves"]
    assert [sorted(wave) for wave in waves] == [[2], [5, 6], [4]]
    assert "an epic already" in world.run("draft", "--from", 1, code=2).stderr
    assert len(world.calls()) == 1


@pytest.mark.long
def test_a_draft_is_filed_once_on_github_with_its_files_and_order(github):
    answer(github, leaf("Write", "a.txt"), leaf("Read", "b.txt", needs=[1]))
    filed = drafted(github, GOAL, "--file-epic")
    shutil.rmtree(github.state)
    assert drafted(github, GOAL, "--file-epic")["epic"] == filed["epic"]
    rows = planned(github, filed["epic"])
    assert [(row["files"], row["blocked_by"]) for row in rows.values()] == [
        (["a.txt"], []),
        (["b.txt"], [rows["Write"]["id"]]),
    ]
    assert len(github.calls()) == 1


@pytest.mark.parametrize("args", [[], [" "], ["x" * 6001], ["a goal", "--from", "1"], ["--from", "8"]])
def test_a_goal_that_cannot_be_drafted_costs_nothing(world, args):
    world.run("draft", *args, code=2)
    assert world.calls() == []
