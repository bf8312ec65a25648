"""A landing belongs to its issue and its target, and an issue is closed only for work that was done."""

import pytest

from tests.support import person
from tests.support.world import finding

with_and_without_state = pytest.mark.parametrize("keeps_state", [True, False], ids=["with state", "state lost"])

# It follows the documented protocol alone: it keeps each draft's key itself, and files the body as given.
OWN_FORGE = """
import json
from orchestrator import LocalForge

class Tracker(LocalForge):
    def __init__(self, project):
        super().__init__(project)
        self.folder = project.root / ".orchestrator" / "issues"
        self.index = project.root.parent / "keys.json"

    def keys(self):
        return json.loads(self.index.read_text()) if self.index.exists() else {}

    def file(self, draft):
        if draft.key not in self.keys():
            number = max(int(path.stem) for path in self.folder.glob("*.md")) + 1
            front = json.dumps({"title": draft.title, "parent": draft.parent, "files": draft.files})
            (self.folder / f"{number}.md").write_text(f"---\\n{front}\\n---\\n{draft.body}\\n")
            self.index.write_text(json.dumps(self.keys() | {key: number for key in (draft.key, *draft.also)}))
        return self.keys()[draft.key]

    def filed(self, prefix):
        numbers = {key: number for key, number in self.keys().items() if key.startswith(prefix)}
        issues = self.issues(numbers.values())
        return {key: issues[number] for key, number in numbers.items()}
"""


@pytest.fixture(autouse=True)
def leaf(world):
    person.use_short_workflow(world)
    world.leaf(2, "two.txt")


def start_next_epic(world):
    world.epic = 7
    world.issue(7, "The next epic")


@with_and_without_state
def test_a_new_issue_with_an_old_number_is_worked_on(world, keeps_state):
    world.wave()
    world.git("merge", "--quiet", world.target)
    for old in world.issues.glob("*.md"):
        old.unlink()
    if not keeps_state:
        person.lose_state(world)
    start_next_epic(world)
    world.leaf(2, "new.txt", title="Quite other work", body="Something else.")
    world.wave()
    assert world.read("new.txt") == "# leaf 2"


@with_and_without_state
def test_a_landed_issue_that_moves_to_another_epic_is_not_done_twice(world, keeps_state):
    world.wave()
    world.git("merge", "--quiet", world.target)
    if not keeps_state:
        person.lose_state(world)
    start_next_epic(world)
    world.leaf(2, "two.txt", state="closed")
    world.wave()
    assert len(world.calls(role="implement")) == 1


def test_a_landed_issue_that_is_given_a_new_title_stays_landed(world):
    world.wave()
    world.leaf(2, "two.txt", title="A better title", state="closed")
    world.wave()
    assert world.states() == {2: "landed"}


@with_and_without_state
def test_a_blocker_on_another_epics_branch_is_met_only_once_the_target_holds_it(world, keeps_state):
    world.wave()
    first_target = world.target
    if not keeps_state:
        person.lose_state(world)
    start_next_epic(world)
    world.leaf(8, "eight.txt", blocked_by=[2])
    world.wave(code=1)
    assert not world.calls(leaf=8)

    world.git("branch", "--force", world.target, first_target)
    world.wave()
    assert world.landed() == [2, 8]


@with_and_without_state
def test_an_issue_that_is_reopened_while_its_commit_stands_is_held_until_a_replay(world, keeps_state):
    world.wave()
    person.set_state(world, 2, "open")
    person.set_state(world, 1, "open")
    if not keeps_state:
        person.lose_state(world)
    world.wave(code=1)
    assert world.states() == {2: "held"}
    assert not world.is_closed(2)
    assert not world.is_closed(1)
    assert len(world.calls(role="implement")) == 1

    world.run("replay", 1, 2)
    assert world.landed() == [2, 2]
    assert world.is_closed(2)


def test_a_reopened_issue_that_is_closed_again_is_landed(world):
    world.wave()
    person.set_state(world, 2, "open")
    world.wave(code=1)
    person.set_state(world, 2, "closed")
    world.wave()
    assert world.states() == {2: "landed"}


def test_an_epic_with_an_unticked_task_that_has_no_issue_stays_open(world):
    world.issue(1, "The epic", "## Tasks\n- [ ] #2\n- [ ] Convert the stored orders\n")
    assert "Convert the stored orders" in world.wave(code=1).text
    assert world.landed() == [2]
    assert not world.is_closed(1)


def test_an_umbrella_with_unticked_tasks_stays_open_and_holds_back_its_dependent(world):
    world.issue(3, "Replace the parser", "## Tasks\n- [x] #4 try two libraries\n- [ ] Write the parser\n", parent=1)
    world.issue(4, "Try two libraries", state="closed")
    world.leaf(2, "two.txt", blocked_by=[3])
    assert "Write the parser" in world.wave(code=1).text
    assert not world.is_closed(3)
    assert not world.calls(leaf=2)


def test_a_leafs_own_checklist_does_not_keep_it_open(world):
    world.leaf(2, "two.txt", body="## Tasks\n- [ ] Write it\n- [ ] Test it\n")
    world.wave()
    assert world.is_closed(1)


def test_an_issue_that_we_defer_on_a_users_own_forge_is_no_leaf(world):
    (world.folder / "tracker.py").write_text(OWN_FORGE)
    world.configure(forge={"kind": "tracker:Tracker"})
    world.script(role="review", leaf=2, round=1, output={"findings": [finding(title="Stubborn", file="two.txt")]})
    world.script(role="verify", output={"holds": False})
    for _ in range(2):
        world.wave(env={"PYTHONPATH": str(world.folder)})
    assert "Stubborn" in (world.issues / "3.md").read_text()
    assert not world.calls(leaf=3)
    assert world.is_closed(1)
