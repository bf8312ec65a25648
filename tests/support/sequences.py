"""Random sequences of commands, kills and a person's actions on an epic of three leaves, on real git.

One seed gives one sequence: a first wave, some turns, and a last wave. In a turn, the person may do something, and then
runs a command. `sequences_oracle.py` judges every command. A failure lists the actions that led to it.
"""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from hypothesis import HealthCheck, Phase, Verbosity, assume, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.support import person
from tests.support.sequences_agent import AUTHORS, new_line, read_lines
from tests.support.sequences_oracle import BLOCKERS, EPIC, LEAVES, Oracle, holds_work
from tests.support.world import World, wait_until

TURNS = 4
AGENT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("sequences_agent.py"))]
# It logs the tree of the files that it really tested, whatever HEAD says.
GATE = """
! grep -rq --exclude=.git BROKEN . && test "$(grep -rl --exclude=.git CLASH . | wc -l)" -lt 2 &&
export GIT_INDEX_FILE={folder}/index-$$ && git add --all && git write-tree >> {folder}/green-trees
"""

# A command that is listed twice is drawn twice as often.
WAVES = ["wave", "wave", "wave --no-merge", "wave --only LEAF"]
REPLAYS = ["replay LEAF", "replay LEAF", *(f"replay LEAF --from {stage}" for stage in ("implement", "review", "fix"))]
OTHERS = ["approve LEAF", "approve LEAF", "revert LEAF", "revert LEAF", "skip LEAF", "skip LEAF --release", "merge"]
STEERING = [*REPLAYS, "replay LEAF --from land", *OTHERS, "clean", "clean --force"]

# A kill comes after so many calls and green gates, or as soon as the target moves.
kills = st.sampled_from([None] * 12 + [1, 2, 3, 4, 6, 8, "landing", "landing"])
# An action takes the first of these leaves to which it applies. So what is drawn never depends on timing.
orders = st.permutations(LEAVES)
next_commands = st.sampled_from(WAVES * 3 + REPLAYS + ["approve LEAF", "merge"])


class Sequence(RuleBasedStateMachine):
    def __init__(self, folder, failures):
        super().__init__()
        self.failures = failures
        self.folder, self.world, self.story, self.turns = folder, None, [], 0

    @initialize(
        is_random=st.integers(0, 1000),
        authors=st.tuples(*[st.sampled_from([*AUTHORS, "sound", "stubborn", "clashing"])] * len(LEAVES)),
        command=st.sampled_from([*WAVES, "wave"]),
        order=orders,
        kill=kills,
    )
    def start(self, is_random, authors, command, order, kill):
        # Hypothesis begins every seed with the same, simplest example.
        assume(is_random)
        self.world = world = World(Path(tempfile.mkdtemp(dir=self.folder)), {"README.md": "A project.\n"})
        by_leaf = dict(zip(LEAVES, authors, strict=True))
        (world.agent / "authors.json").write_text(json.dumps(by_leaf))
        person.use_short_workflow(world)
        world.configure(gates={"test": GATE.format(folder=world.folder).strip()}, limits={"lanes": 2})
        world.configure(agents={"default": {"command": [*AGENT, str(world.agent)]}})
        for leaf in LEAVES:
            world.leaf(leaf, f"{leaf}.txt", blocked_by=[BLOCKERS[leaf]] if leaf in BLOCKERS else [])
        self.oracle = Oracle(world, by_leaf)
        self.story.append(f"authors: {by_leaf}")
        self.run(command, order[0], kill)

    @rule(command=st.sampled_from(STEERING), order=orders, kill=kills)
    def steer(self, command, order, kill):
        candidates = self.on_target(order) if command.startswith("revert") else self.with_branch(order)
        self.end_turn(command, [*candidates, *order][0], kill)

    @rule(
        how=st.sampled_from(["revert", "revert", "reset", "reset", "drop", "rebase", "amend", "delete"]),
        reopens=st.booleans(),
        order=orders,
        command=next_commands,
        kill=kills,
    )
    def change_target(self, how, reopens, order, command, kill):
        leaf = [*self.on_target(order), None][0]
        if leaf:
            before = self.oracle.lines(self.oracle.head())
            self.story.append(f"person, on the target: {how} (#{leaf})")
            self.git_on_target(how, leaf)
            self.oracle.target_changed(before, "reverted" if how == "revert" else "dropped")
            if reopens:
                self.reopen(leaf)
        self.end_turn(command, leaf or order[0], kill)

    @rule(
        how=st.sampled_from(["revert", "reset", "rebase", "amend", "delete", "commit"]),
        order=orders,
        command=next_commands,
        kill=kills,
    )
    def change_branch(self, how, order, command, kill):
        leaf = [*self.with_branch(order), None][0]
        if leaf:
            branch = person.branch_of(self.world, leaf)
            before = self.oracle.lines(branch)
            self.story.append(f"person, on the branch of #{leaf}: {how}")
            self.git_on_branch(how, leaf, branch)
            self.oracle.branch_changed(leaf, before, set() if how == "delete" else self.oracle.lines(branch))
        self.end_turn(command, leaf or order[0], kill)

    @rule(edits=st.sampled_from([False, False, True]), order=orders, command=next_commands, kill=kills)
    def change_issue(self, edits, order, command, kill):
        leaf = order[0]
        if edits:
            self.story.append(f"person: edit #{leaf}")
            person.edit_issue(self.world, leaf)
            self.oracle.issue_edited(leaf)
        elif self.world.is_closed(leaf):
            self.reopen(leaf)
        else:
            self.story.append(f"person: close #{leaf}")
            person.set_state(self.world, leaf, "closed")
            self.oracle.issue_closed(leaf)
        self.end_turn(command, leaf, kill)

    @rule()
    def lose_state(self):
        self.story.append("the state folder is lost")
        person.lose_state(self.world)
        self.oracle.state_lost()
        self.count_turn()

    def teardown(self):
        if self.world:
            self.world.close()

    def on_target(self, order):
        lines = self.oracle.lines(self.oracle.head())
        return [leaf for leaf in order if holds_work(lines, leaf)]

    def with_branch(self, order):
        """The leaves with work on their branch and none on the target."""
        landed = self.on_target(order)
        branches = {leaf: person.branch_of(self.world, leaf) for leaf in order if leaf not in landed}
        return [leaf for leaf, branch in branches.items() if branch and holds_work(self.oracle.lines(branch), leaf)]

    def reopen(self, leaf):
        if self.world.is_closed(leaf):
            self.story.append(f"person: reopen #{leaf}")
            person.set_state(self.world, leaf, "open")
            self.oracle.issue_reopened(leaf)

    def git_on_target(self, how, leaf):
        world, target = self.world, self.world.target
        landing = person.landing_of(world, leaf)
        was_changed_since = world.git("rev-list", f"{landing}..{target}", "--", f"{leaf}.txt")
        match how:
            case "revert" if not was_changed_since:
                person.revert(world, target, landing)
            case "drop" if not was_changed_since:
                person.drop(world, target, landing)
            case "reset":
                person.reset(world, target, f"{landing}^")
            case "rebase":
                person.rebase_on_newer_main(world, target)
            case "amend":
                person.amend(world, target, {"NOTES": landing})
            case "delete":
                person.delete(world, target)

    def git_on_branch(self, how, leaf, branch):
        world, path = self.world, f"{leaf}.txt"
        lines = world.git("show", f"{branch}:{path}").splitlines()
        last_edit = world.git("log", "-1", "--no-merges", "--format=%H", branch, "--", path)
        match how:
            case "revert":
                person.revert(world, branch, last_edit)
            case "reset":
                person.reset(world, branch, f"{last_edit}^")
            case "rebase":
                person.rebase_on_newer_main(world, branch)
            case "amend":
                person.amend(world, branch, {path: "".join(f"{line}\n" for line in lines if "stray" not in line)})
            case "commit":
                person.add_commit(world, branch, {path: "\n".join([*lines, new_line("hand", leaf), ""])})
            case "delete":
                person.delete(world, branch)

    def end_turn(self, command, leaf, kill):
        self.run(command, leaf, kill)
        self.count_turn()

    def count_turn(self):
        self.turns += 1
        if self.turns == TURNS:
            self.run("wave")

    def run(self, command, leaf=None, kill=None):
        name, *rest = [leaf if word == "LEAF" else word for word in command.split()]
        words = [name, *rest] if name == "clean" else [name, EPIC, *rest]
        before = self.oracle.command_starts(words)
        self.story.append(" ".join(map(str, words)))
        process = self.world.start(*words)
        if kill:
            self.kill(process, kill)
        done = self.world.finish(process, code=None)
        self.story[-1] += f" (killed at {kill})" if done.returncode < 0 else f" (exit status {done.returncode})"
        try:
            self.oracle.command_ended(words, before, done.returncode)
        except AssertionError as error:
            self.failures.append(AssertionError("\n  ".join([str(error), *self.story]) + f"\n{done.text}"))
            raise self.failures[-1] from None

    def progress(self, kill):
        """A number that rises towards the kill."""
        world = self.world
        if kill == "landing":
            return len(read_lines(world.repo / ".git" / "logs" / "refs" / "heads" / world.target)[1:])
        return len(read_lines(world.agent / "calls.jsonl") + read_lines(world.folder / "green-trees"))

    def kill(self, process, kill):
        fatal = self.progress(kill) + (1 if kill == "landing" else kill)
        while process.poll() is None and self.progress(kill) < fatal:
            time.sleep(0.005)
        orphans = []
        with suppress(psutil.NoSuchProcess):
            coordinator = psutil.Process(process.pid)
            coordinator.suspend()
            orphans = coordinator.children(recursive=True)
            coordinator.kill()
        # What an orphan still logs or moves belongs to this command.
        wait_until(lambda: not any(map(is_alive, orphans)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def play(folder, number):
    """Play the sequence of this seed in the folder. A failure is not shrunk: each try costs seconds."""
    once = settings(
        max_examples=1,
        stateful_step_count=1 + TURNS,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    failures = []
    try:
        run_state_machine_as_test(seed(number)(lambda: Sequence(folder, failures)), settings=once)
    except Flaky:
        # Hypothesis plays a failure again, and a kill may then come at another moment.
        if not failures:
            raise
        raise failures[0] from None
