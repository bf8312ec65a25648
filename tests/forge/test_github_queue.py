"""Several leaves at once in GitHub's merge queue, on the stand-in."""

import pytest

from tests.support.small_workflow import small_workflow
from tests.support.world import wait_until


class HeldQueue:
    """CI passes every pull request, and in the queue waits for the test's verdict. A build is named by its leaves."""

    def __init__(self, github, *leaves):
        self.github, self.hub, self.verdicts, self.builds = github, github.hub, {}, set()
        self.seen = github.folder / "seen"
        small_workflow(github)
        self.hub.protect(queue="squash")
        self.hub.job("test", self._result)
        github.configure(gates={"slow": {"run": f"git rev-parse 'HEAD^{{tree}}' >> {self.seen}", "when": "landing"}})
        for leaf in leaves:
            github.leaf(leaf, f"in-{leaf}.txt")
        github.wave("--no-merge", "--max-lanes", 1)

    def _result(self, commit, _attempt):
        if " (#" not in self.hub.bare.git("log", "-1", "--format=%s", commit):
            return "success"
        files = self.hub.bare.git("ls-tree", "--name-only", commit).split()
        name = "".join(file.removeprefix("in-").removesuffix(".txt") for file in files if file.startswith("in-"))
        self.builds.add(name)
        return self.verdicts.get(name) or self.verdicts.get("all")

    def leaves(self):
        return [int(pull.head.rpartition("-")[2]) for pull in list(self.hub.queue)]

    def unseen_trees(self):
        trees = self.hub.bare.git("log", "--format=%T", "--grep=^Orchestrator-Leaf", "main").split()
        return set(trees) - set(self.seen.read_text().split())


@pytest.mark.long
def test_as_many_leaves_as_the_depth_are_in_the_queue_and_a_kill_leaves_them_there(github):
    queue = HeldQueue(github, 2, 3, 4)
    github.configure(limits={"merge_depth": 2})
    merge = github.start("merge", 1)
    wait_until(lambda: len(queue.builds) == 2)
    first, second = queue.leaves()
    [third] = {2, 3, 4} - {first, second}
    wait_until(lambda: github.rows()[third]["reason"] == f"in the merge queue, behind #{second}")
    merge.kill()
    merge.wait()
    merge = github.start("merge", 1)
    queue.verdicts[str(first)] = "success"
    wait_until(lambda: queue.leaves() == [second, third])
    queue.verdicts["all"] = "success"
    github.finish(merge)
    assert github.landed() == [first, second, third]
    assert not github.server.writes("dequeuePullRequest")
    assert not queue.unseen_trees()


@pytest.mark.long
def test_when_a_leaf_leaves_the_queue_those_behind_are_taken_out_and_gated_without_it(github):
    queue = HeldQueue(github, 2, 3, 4)
    merge = github.start("merge", 1)
    wait_until(lambda: len(queue.leaves()) == 3)
    first, *behind = queue.leaves()
    github.hub.dequeue(github.pull(first))
    wait_until(lambda: len(github.server.writes("dequeuePullRequest")) == 2)
    queue.verdicts["all"] = "success"
    github.finish(merge, code=1)
    assert sorted(github.landed()) == sorted(behind)
    assert not github.calls(role="fix")
    assert not queue.unseen_trees()


@pytest.mark.long
def test_after_a_push_the_leaves_keep_their_places_and_are_gated_again(github):
    queue = HeldQueue(github, 2, 3)
    merge = github.start("merge", 1)
    wait_until(lambda: len(queue.leaves()) == 2)
    before = len(queue.seen.read_text().split())
    github.hub.push("main", {"in-0.txt": "A person's.\n"})
    wait_until(lambda: len(queue.seen.read_text().split()) == before + 2)
    queue.verdicts["all"] = "success"
    github.finish(merge)
    assert not github.server.writes("dequeuePullRequest")
    assert not queue.unseen_trees()


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        ({"checks": ["test"], "strict": True}, "a merge queue"),
        ({"queue": "squash", "builds": 1}, "build concurrency"),
        ({"checks": ["test"], "strict": True, "queue": "squash"}, None),
    ],
)
def test_doctor_says_what_a_rule_that_makes_landing_serial_costs(desk, hub, rule, remedy):
    hub.protect(**rule)
    found = [check for check in desk.forge().checks() if check.name == "landing speed"]
    assert [remedy in check.remedy and "5 hours" in check.detail for check in found] == [True] * bool(remedy)
