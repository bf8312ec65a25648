"""The turns of a sequence: commands, kills and a person's actions on an epic of three leaves, on real git.

In a turn, the person may do something, and then runs a command; or they act while a wave runs; or the set-up is out of
order for one wave. `sequences_draw.py` picks the turns, and `sequences_oracle.py` judges every command. A failure lists
the actions that led to it.
"""

import fcntl
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import person, sequences_person
from tests.support.sequences_agent import new_line, read_calls, read_lines
from tests.support.sequences_oracle import BLOCKERS, EPIC, GUARDED, LEAVES, Oracle, holds_work
from tests.support.sequences_person import UNDOINGS
from tests.support.world import World, wait_until

AGENT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("sequences_agent.py"))]
# It logs the tree of the files that it really tested, whatever HEAD says.
GATE = """
if test -e {folder}/gate-out-of-order; then
: > {folder}/gate-out-of-order.met; echo "the test runner is gone"; exit 127; fi;
! grep -rq --exclude=.git BROKEN . && test "$(grep -rl --exclude=.git CLASH . | wc -l)" -lt 2 &&
export GIT_INDEX_FILE={folder}/index-$$ && git add --all && git write-tree >> {folder}/green-trees
"""

FILES = {f"{leaf}.txt": "".join(f"filler {number} of {leaf}\n" for number in range(12)) for leaf in LEAVES}

MAIN = "import runpy; runpy.run_module('orchestrator', run_name='__main__')"
# The line that takes each fix out. The oracle must notice.
FIXES = {
    "content": "import orchestrator.tracking.effect as m; m._Inquiry.answer = lambda self: m.Effect('present')",
    "steps": "import orchestrator.runs.landings as m; m.Landings._is_whole = lambda *_: True",
    "renames": "import orchestrator.landing.trial_merge as m; m._protected_in_merge = lambda *_: {}",
    "skip": "import orchestrator.runs.survey as m; m.Survey.decisions = lambda _: {}",
    "words": "import orchestrator.changes.listening as m; m.needs_reading = lambda _: False",
    "replies": "import orchestrator.steering.obeying as m; m.marks = lambda _: []",
}


class Sequence:
    """An action takes the first leaf of its `order` to which it applies."""

    def __init__(self, folder, authors, without=None):
        """`without` names one of `FIXES`, which is then taken out of the program."""
        self.program = without and ("-c", f"{FIXES[without]}\n{MAIN}")
        self.story, self.under = [], set()
        self.seen = set()
        """The kinds of things that really happened. An action that changed nothing is not among them."""
        self.world = world = World(Path(tempfile.mkdtemp(dir=folder)), FILES)
        by_leaf = dict(zip(LEAVES, authors, strict=True))
        (world.agent / "authors.json").write_text(json.dumps(by_leaf))
        person.use_short_workflow(world)
        world.configure(gates={"test": GATE.format(folder=world.folder).strip()}, limits={"lanes": 2})
        world.configure(agents={"default": {"command": [*AGENT, str(world.agent)]}})
        world.configure(protected_paths=[GUARDED])
        for leaf in LEAVES:
            # All three may stack: #3 names the file of #2, which it never edits.
            files = [f"{leaf}.txt", *(["2.txt"] if leaf == 3 else [])]
            world.leaf(leaf, *files, blocked_by=[BLOCKERS[leaf]] if leaf in BLOCKERS else [])
        self.oracle = Oracle(world, by_leaf)
        self.story.append(f"authors: {by_leaf}")

    def steer(self, command, order, kill):
        candidates = self.on_target(order) if command.startswith("revert") else self.with_branch(order)
        self.run(command, [*candidates, *order][0], kill)

    def change_target(self, how, reopens, order, command, kill):
        leaf = self.act_on_target(how, order)
        if leaf and reopens:
            self.reopen(leaf)
        self.run(command, leaf or order[0], kill)

    def bring_in_or_guard_unlanded_work(self, order, command, kill):
        """Merge a branch that has only half of its edits, or else protect the file that a branch edits."""
        world, before = self.world, self.oracle.lines(self.oracle.head())
        branches = {leaf: branch for leaf in order if (branch := person.branch_of(world, leaf))}
        halves = [leaf for leaf, branch in branches.items() if self.is_half(branch, leaf)]
        leaf = [*halves, *self.with_branch(order), None][0]
        if leaf and world.git("for-each-ref", f"refs/heads/{world.target}"):
            if halves:
                self.story.append(f"person: merge the branch of #{leaf}")
                sequences_person.merge_branch(world, branches[leaf])
                self.seen.add("a merge of unfinished work")
            else:
                self.story.append(f"person: move the file of #{leaf} into {GUARDED}/")
                sequences_person.guard_file(world, leaf)
                self.seen.add("a rename into the protected folder")
            self.oracle.target_changed(before, "dropped")
            self.oracle.disturbed.add(leaf)
        self.run(command, leaf or order[0], kill)

    def change_branch(self, how, order, command, kill):
        leaf = [*self.with_branch(order), None][0]
        if leaf:
            branch = person.branch_of(self.world, leaf)
            before = self.oracle.lines(branch)
            self.story.append(f"person, on the branch of #{leaf}: {how}")
            sequences_person.on_branch(self.world, how, leaf, branch)
            self.seen.add("a change to a leaf's branch")
            self.oracle.branch_changed(leaf, before, set() if how == "delete" else self.oracle.lines(branch))
        self.run(command, leaf or order[0], kill)

    def change_issue(self, edits, order, command, kill):
        leaf = order[0]
        if edits:
            self.story.append(f"person: edit #{leaf}")
            person.edit_issue(self.world, leaf)
            self.oracle.issue_edited(leaf)
        else:
            self.close_or_reopen(leaf)
        self.run(command, leaf, kill)

    def remark(self, order, command, kill):
        leaf = [*self.with_branch(order), *order][0]
        self.say_a_word(leaf)
        self.run(command, leaf, kill)

    def command_in_a_comment(self, verb, order, kill):
        self.give_a_command(verb, order)
        if kill:
            self.run("wave", kill=kill)
        self.run("wave")

    def give_a_command(self, verb, order):
        candidates = self.on_target(order) if verb == "revert" else self.with_branch(order)
        leaf = [*candidates, *order][0]
        self.story.append(f"person, on #{leaf}: /orchestrator {verb}")
        person.comment(self.world, leaf, f"/orchestrator {verb}")
        self.oracle.commanded(verb, leaf)
        self.seen.add("a command in a comment")

    def say_a_word(self, leaf):
        word = new_line("word", leaf)
        self.story.append(f"person, on #{leaf}: {word}")
        person.comment(self.world, leaf, word)
        self.oracle.word_said(leaf, word)
        self.seen.add("a remark")

    def lose_state(self):
        self.story.append("the state folder is lost")
        person.lose_state(self.world)
        self.oracle.state_lost()
        self.seen.add("a lost state folder")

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

    def close_or_reopen(self, leaf):
        if self.world.is_closed(leaf):
            self.reopen(leaf)
        else:
            self.story.append(f"person: close #{leaf}")
            person.set_state(self.world, leaf, "closed")
            self.oracle.issue_closed(leaf)

    def is_half(self, branch, leaf):
        own = self.oracle.lines(branch) - self.oracle.lines(self.oracle.head())
        return bool(own) and all(line.startswith(f"half {leaf} ") for line in own)

    def act_on_target(self, how, order):
        """Returns the leaf that it was done to, if there is one."""
        leaf = [*self.on_target(order), None][0]
        if leaf:
            head = self.oracle.head()
            before = self.oracle.lines(head)
            self.story.append(f"person, on the target: {how} (#{leaf})")
            sequences_person.on_target(self.world, how, leaf)
            if self.oracle.head() != head:
                self.seen.add(f"on the target: {how}")
            self.oracle.target_changed(before, "reverted" if how in UNDOINGS else "dropped")
        return leaf

    def run_while_a_person_acts(self, how, calls, order):
        """The person acts after so many calls, once the wave has nothing left to do but wait for its agents."""
        world, words = self.world, ["wave", EPIC]
        barrier, waiting = world.agent / "barrier", world.agent / "waiting"
        barrier.write_text(str(len(read_calls(world.agent)) + calls))
        waiting.unlink(missing_ok=True)
        before = self.oracle.command_starts(words)
        self.story.append("wave begins")
        with barrier.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process = world.start(*words, program=self.program)
            wait_until(lambda: process.poll() is not None or (waiting.exists() and is_idle(process)))
            if process.poll() is None:
                self.judge(words, before, None)
                self.act_meanwhile(how, order)
                self.seen.add("a person who acts during a wave")
                before = self.oracle.snapshot()
            barrier.write_text("")
        self.finish(process, words, before)

    def act_meanwhile(self, how, order):
        if how == "skip":
            self.run("skip LEAF", order[0])
        elif how.startswith("/"):
            self.give_a_command(how[1:], order)
        elif how == "word":
            self.say_a_word(order[0])
        elif how == "issue" or not self.act_on_target(how, order):
            self.close_or_reopen(order[0])

    def run_out_of_order(self, part):
        """One wave while the agent program, or the gate, fails in the same way for everybody."""
        world = self.world
        switch = world.agent / "out-of-order" if part == "agent" else world.folder / "gate-out-of-order"
        refused = world.agent / "refused"
        refused.write_text("")
        self.story.append(f"the {part} is out of order for the next wave")
        switch.touch()
        self.run("wave", is_sound=False)
        switch.unlink()
        if refused.read_text() or switch.with_suffix(".met").exists():
            self.seen.add("a fault of the set-up")
        self.oracle.setup_mended(set(map(int, read_lines(refused))))

    def run(self, command, leaf=None, kill=None, is_sound=True):
        name, *rest = [leaf if word == "LEAF" else word for word in command.split()]
        words = [name, *rest] if name == "clean" else [name, EPIC, *rest]
        before = self.oracle.command_starts(words)
        self.story.append(" ".join(map(str, words)))
        process = self.world.start(*words, program=self.program)
        if kill:
            self.story[-1] += f", to be killed at {kill}"
            self.kill(process, kill)
        self.finish(process, words, before, is_sound)

    def finish(self, process, words, before, is_sound=True):
        done = self.world.finish(process, code=None)
        self.story.append("  killed" if done.returncode < 0 else f"  exit status {done.returncode}")
        if done.returncode < 0:
            self.seen.add("a kill")
        self.judge(words, before, done.returncode, is_sound, done.text)
        self.note_stacks()

    def note_stacks(self):
        """A leaf is under a stack while another's branch has its work, and the target has not."""
        oracle = self.oracle
        listed = self.world.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads/orchestrator/leaf-*")
        tips = {int(name.rpartition("-")[2]): tip for name, tip in map(str.split, listed.splitlines())}
        landed = oracle.lines(oracle.head())
        if self.under & (oracle.dropped | oracle.closed_by_person):
            self.seen.add("a leaf that is dropped from under a stack")
        self.under = {
            below
            for leaf, tip in tips.items()
            for below in LEAVES
            if below != leaf and holds_work(oracle.lines(tip) - landed, below) and not holds_work(landed, below)
        }
        if self.under:
            self.seen.add("a stack that waits")

    def judge(self, words, before, code, is_sound=True, output=""):
        try:
            self.oracle.command_ended(words, before, code, is_sound)
        except AssertionError as error:
            raise AssertionError("\n  ".join([str(error), *self.story]) + f"\n{output}") from None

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


def is_idle(process):
    """Whether no thread of it, or of its children, wants the CPU in several looks in a row."""
    for _ in range(10):
        try:
            coordinator = psutil.Process(process.pid)
            family = [coordinator, *coordinator.children(recursive=True)]
            threads = [psutil.Process(thread.id) for member in family for thread in member.threads()]
            if any(thread.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) for thread in threads):
                return False
        except psutil.NoSuchProcess:
            return False
        time.sleep(0.03)
    return True
