"""Leaves that stand on unlanded ones, on the local forge."""

from contextlib import closing

import pytest

from tests.support import person
from tests.support.held_gate import HeldGate
from tests.support.needs import need
from tests.support.repos import commit, write
from tests.support.small_workflow import small_workflow
from tests.support.temporal import PROGRAM, Fleet, Server
from tests.support.world import World, finding

LINES = "".join(f"line {number}\n" for number in range(20))
FORGE_WITHOUT_STACKS = """
from orchestrator.forge.local.forge import LocalForge, LocalTarget


class Plain(LocalTarget):
    pass


class Mine(LocalForge):
    def target(self, epic):
        return Plain(self._project, self._git, epic)
"""


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path, {"list.txt": LINES})
    small_workflow(made)
    yield made
    made.close()


def share_a_file(world, third="echo three >> list.txt"):
    """#3 stands on #2 for a file alone."""
    world.leaf(2, "list.txt")
    world.leaf(3, "list.txt")
    world.script(role="implement", leaf=2, shell="sed -i 's/^line 0$/two/' list.txt")
    world.script(role="implement", leaf=3, shell=third)
    world.wave("--no-merge", "--only", 2)


def stands_on(world):
    return {number: row["stands_on"] for number, row in world.rows().items()}


def roles(world, leaf):
    return [call["role"] for call in world.calls(leaf=leaf)]


def target_ever_had(world, word):
    return bool(world.git("log", "--format=%h", f"-S{word}", world.target))


def test_a_stack_is_gated_at_once_and_lands_in_order_with_no_call_repeated(world):
    gate = HeldGate(world, [2])
    world.leaf(3, "in-3", blocked_by=[2])
    world.leaf(4, "in-4", blocked_by=[3])
    world.script(role="implement", leaf=4, shell="cat in-2 in-3 && echo four > in-4")

    wave = world.start("wave", 1)
    gate.expect("2", "23", "234")
    assert stands_on(world) == {2: [], 3: [2], 4: [2, 3]}
    gate.say("all")
    world.finish(wave)

    assert world.landed() == [2, 3, 4]
    changed = [world.git("diff", "--name-only", f"{world.target}~{n + 1}", f"{world.target}~{n}") for n in (2, 1, 0)]
    assert changed == ["in-2", "in-3", "in-4"]
    assert len(gate.runs()) == 3
    assert [roles(world, leaf) for leaf in (2, 3, 4)] == [["implement", "review"]] * 3
    assert "b/in-3" not in world.calls(leaf=4, role="review")[0]["prompt"]
    assert "builds on #3" in world.calls(leaf=4, role="implement")[0]["prompt"]
    assert not world.git("for-each-ref", "refs/orchestrator/keep", "refs/heads/orchestrator/leaf-*")


def test_no_merge_stacks_only_when_asked_and_no_deeper_than_the_limit(world):
    world.configure(limits={"stack_depth": 1})
    world.leaf(2, "2.txt")
    world.leaf(3, "3.txt", blocked_by=[2])
    world.leaf(4, "4.txt", blocked_by=[3])
    world.wave("--no-merge")
    assert world.states() == {2: "ready", 3: "waiting", 4: "waiting"}

    said = world.wave("--no-merge", "--stack").text

    assert world.states() == {2: "ready", 3: "ready", 4: "waiting"}
    assert "stands on #2" in said
    world.configure(limits={"stack_depth": 0})
    assert "stack_depth is 0" in world.wave("--no-merge", "--stack", code=2).text


def test_without_a_dropped_leaf_one_that_shared_a_file_lands_and_a_dependent_keeps_its_work(world):
    share_a_file(world)
    world.leaf(4, "4.txt", blocked_by=[2])
    world.wave("--no-merge", "--stack")
    world.run("skip", 1, 2)

    world.wave(code=1)

    assert world.states() == {2: "skipped", 3: "landed", 4: "blocked"}
    assert not target_ever_had(world, "two")
    world.run("replay", 1, 2)
    world.wave()
    assert world.landed() == [3, 2, 4]
    assert [roles(world, leaf) for leaf in (3, 4)] == [["implement", "review"]] * 2


def test_a_lost_state_folder_lets_no_dropped_line_ride_in(world):
    share_a_file(world)
    world.wave("--no-merge", "--stack")
    world.run("skip", 1, 2)
    person.lose_state(world)

    world.wave()

    assert world.landed() == [3]
    assert not target_ever_had(world, "two")
    assert roles(world, 3).count("implement") == 1


@pytest.mark.parametrize("how", [[], ["--amend"]])
def test_a_persons_commit_on_a_stacked_branch_lands_without_what_it_stood_on(world, how):
    share_a_file(world)
    world.wave("--no-merge", "--stack")
    world.git("switch", "--quiet", "orchestrator/leaf-3")
    (world.repo / "list.txt").write_text((world.repo / "list.txt").read_text().replace("three", "by hand"))
    world.git("commit", "--quiet", *how, "-m", "Mend it", "list.txt")
    world.git("switch", "--quiet", "main")
    world.run("skip", 1, 2)

    world.wave()

    assert world.read("list.txt") + "\n" == LINES + "by hand\n"
    assert roles(world, 3) == ["implement", "review", "review"]


@pytest.mark.parametrize(("line", "calls"), [(10, []), (19, ["resolve", "review"])])
def test_a_change_below_costs_a_repair_only_if_it_conflicts(world, line, calls):
    share_a_file(world)
    world.wave("--no-merge", "--stack")
    world.configure(gates={"ci": {"run": "! grep -q two list.txt || grep -q mended list.txt", "when": "landing"}})
    world.script(role="fix", leaf=2, shell=f"sed -i 's/^line {line}$/mended/' list.txt")
    world.script(role="resolve", shell="sed -i '/^[<=>]/d; /^line 19$/d' list.txt")

    world.wave()

    assert world.landed() == [2, 3]
    assert {"two", "mended", "three"} <= set(world.read("list.txt").splitlines())
    assert roles(world, 3) == ["implement", "review", *calls]


def test_a_resolver_that_keeps_both_sides_brings_back_no_dropped_line(world):
    share_a_file(world, third="sed -i 's/^line 1$/three/' list.txt")
    world.wave("--no-merge", "--stack")
    footing = world.git("rev-parse", "orchestrator/leaf-3^")
    world.run("skip", 1, 2)
    world.script(role="resolve", shell="sed -i '/^[<=>]/d' list.txt")

    world.wave()

    assert "three" in world.read("list.txt").splitlines()
    assert not target_ever_had(world, "two")
    assert f"git diff {footing} " in world.calls(role="resolve")[0]["prompt"]


@pytest.mark.parametrize("verb", ["skip", "revert"])
def test_a_changelog_entry_is_taken_out_from_beside_another_with_no_agent(world, verb):
    commit(world.repo, {"CHANGELOG.md": "- Zero\n"})
    world.leaf(2, "list.txt")
    world.leaf(3, "list.txt")
    for leaf in (2, 3):
        edit = f"sed -i 's/^line {leaf * 5}$/edited/' list.txt; echo '- Leaf {leaf}' >> CHANGELOG.md"
        world.script(role="implement", leaf=leaf, shell=edit)
    world.wave("--no-merge", "--stack")
    assert stands_on(world)[3] == [2]
    if verb == "revert":
        world.wave()

    world.run(verb, 1, 2)
    world.wave(code=None)

    assert world.read("CHANGELOG.md") == "- Zero\n- Leaf 3"
    assert world.states() == {2: {"skip": "skipped", "revert": "reverted"}[verb], 3: "landed"}
    assert len(world.calls()) == 4


def test_the_report_says_what_a_leaf_stands_on(world):
    share_a_file(world)
    world.wave("--no-merge", "--stack")

    world.run("report", "epic-1", "--out", world.folder / "report.html")

    page = (world.folder / "report.html").read_text()
    assert page.count("<dt>Stands on</dt>") == 1
    assert "<dt>Stands on</dt><dd>#2</dd>" in page


def test_a_users_forge_without_stacks_is_warned_of_and_nothing_stacks(world):
    write(world.folder, {"my_forge.py": FORGE_WITHOUT_STACKS})
    world.configure(forge={"kind": "my_forge:Mine"})
    world.leaf(2, "2.txt")
    world.leaf(3, "3.txt", blocked_by=[2])

    said = world.run("wave", 1, "--no-merge", "--stack", env={"PYTHONPATH": str(world.folder)}).text

    assert "the forge has no `shows_stacks`" in said
    assert {call["leaf"] for call in world.calls()} == {2}


@pytest.mark.long
def test_on_temporal_a_stack_is_built_by_a_worker_and_lands_without_a_dropped_leaf(world, tmp_path_factory, request):
    need(PROGRAM.exists(), "needs the Temporal server: tests/setup/conda-programs.sh")
    server = Server(tmp_path_factory.mktemp("temporal"))
    request.addfinalizer(server.kill)
    with closing(Fleet(world, server)) as fleet:
        fleet.hire()
        share_a_file(world)
        world.leaf(4, "4.txt", blocked_by=[3])
        world.script(role="implement", leaf=4, shell="grep two list.txt && grep three list.txt > 4.txt")
        world.wave("--no-merge", "--stack")
        assert stands_on(world) == {2: [], 3: [2], 4: [2, 3]}
        world.run("skip", 1, 2)

        world.wave()

    assert world.landed() == [3, 4]
    assert world.read("4.txt") == "three"
    assert not target_ever_had(world, "two")
    assert [roles(world, leaf) for leaf in (3, 4)] == [["implement", "review"]] * 2


@pytest.mark.parametrize("hold", ["finding", "question", "protected"])
def test_nothing_stands_on_a_held_leaf(world, hold):
    world.leaf(2, "2.txt")
    world.leaf(3, "3.txt", blocked_by=[2])
    if hold == "finding":
        world.script(role="review", leaf=2, output={"findings": [finding("blocking", file="2.txt")]})
        world.script(role="verify", output={"holds": False})
    elif hold == "question":
        world.script(role="implement", leaf=2, output={"outcome": "question", "question": "Which?"})
    else:
        world.configure(protected_paths=["2.txt"])

    world.wave("--no-merge", "--stack", code=1)

    assert world.states() == {2: "held", 3: "blocked"}
    assert not world.calls(leaf=3)


def test_no_author_is_paid_on_leaves_that_are_red_together(world):
    world.configure(gates={"test": "! test -e 2.txt -a -e 3.txt"})
    world.leaf(2, "2.txt")
    world.leaf(3, "3.txt")
    world.leaf(4, "4.txt", blocked_by=[2, 3])

    world.wave("--no-merge", "--stack")

    assert world.states() == {2: "ready", 3: "ready", 4: "waiting"}
    assert not world.calls(leaf=4)


def test_already_done_by_an_unlanded_leaf_closes_nothing_until_that_has_landed(world):
    world.leaf(2, "2.txt")
    world.leaf(3, "3.txt", blocked_by=[2])
    world.script(role="implement", leaf=3, shell="true", output={"outcome": "already_done"})
    world.wave("--no-merge", "--stack")
    assert not world.is_closed(3)

    world.wave()

    assert world.states() == {2: "landed", 3: "closed"}
    assert roles(world, 3) == ["implement", "verify"]


def test_a_move_that_follows_a_file_into_a_protected_folder_is_held(world):
    share_a_file(world)
    world.wave("--no-merge", "--stack")
    world.run("skip", 1, 2)
    world.configure(protected_paths=["guarded"])
    world.git("switch", "--quiet", "-C", world.target, "main")
    commit(world.repo, {"list.txt": None, "guarded/list.txt": LINES})
    world.git("switch", "--quiet", "main")

    world.wave(code=1)

    assert world.states()[3] == "held"
