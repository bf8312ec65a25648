"""Judges each command of a random sequence by invariants 2, 3, 4, 8, 12, 18 and 19.

It reads git, the issue files, and the logs that the agent and the gate keep themselves: never the journal or `status`.
The sequence tells it what the person did. A leaf is done while the target has every line of its last landing.
"""

import re
from collections import Counter
from dataclasses import dataclass

from tests.support import person
from tests.support.sequences_agent import read_calls, read_lines

EPIC = 1
LEAVES = (2, 3, 4)
BLOCKERS = {4: 2}
GUARDED = "guarded"
"""The protected folder."""


@dataclass(frozen=True)
class Snapshot:
    head: str
    closed: frozenset
    calls: int


def leaf_of(line):
    return int(line.split()[1])


def holds_work(lines, leaf):
    return any(line.startswith(f"work {leaf} ") for line in lines)


class Oracle:
    def __init__(self, world, authors):
        self.world, self.authors = world, authors
        self._lines_by_id = {}
        # Lines that were taken out, with how: "reverted" or "dropped" on the target, or "branch".
        self.taken_out = {}
        # Lines that a person committed on a leaf's branch, and that have yet to land.
        self.by_hand = set()
        # The lines of each leaf's last landing, without those that a person has agreed to do without.
        self.whole = {leaf: set() for leaf in LEAVES}
        self.approved_faults = set()
        self.approvals = 0
        # Questions that were answered and so must not be asked again, by leaf.
        self.answered = {leaf: set() for leaf in LEAVES}
        # What the person wrote on each issue, how many commands they gave there, and each reply as first seen.
        self.words = {leaf: [] for leaf in LEAVES}
        self.commands = Counter()
        self.replies = {}
        # The rest are sets of leaves.
        self.to_revert = set()
        self.to_skip = set()
        self.may_be_answered = set()
        self.with_finding = set()
        self.known_only_by_branch = set()
        self.closed_by_us = set()
        self.closed_by_person = set()
        self.reopened = set()
        self.skipped = set()
        self.dropped = set()
        self.approved = set()
        self.released = set()
        self.replayed = set()
        self.disturbed = set()

    def head(self):
        """A target that does not exist starts at main."""
        tip = self.world.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{self.world.target}")
        return tip or self.world.git("rev-parse", "main")

    def lines(self, commit):
        """Every line that the agent or the person wrote, in any file of this commit, however it was reworded."""
        if commit in self._lines_by_id:
            return self._lines_by_id[commit]
        found = self.world.git("grep", "-h", "", commit, "--", "*.txt").splitlines()
        lines = frozenset(line.removesuffix(" reworded") for line in found if not line.startswith("filler"))
        if re.fullmatch(r"[0-9a-f]{40}\^?", commit):
            self._lines_by_id[commit] = lines
        return lines

    def is_whole(self, lines, leaf):
        return bool(self.whole[leaf]) and self.whole[leaf] <= lines

    def snapshot(self):
        closed = frozenset(filter(self.world.is_closed, (EPIC, *LEAVES)))
        return Snapshot(self.head(), closed, len(read_calls(self.world.agent)))

    # What the person did.

    def target_changed(self, before, how):
        now = self.lines(self.head())
        self.taken_out = {line: way for line, way in self.taken_out.items() if line not in now}
        self.taken_out |= dict.fromkeys(before - now, how)
        self.disturbed |= set(map(leaf_of, before ^ now))

    def branch_changed(self, leaf, before, now):
        own = {line for line in before ^ now if leaf_of(line) == leaf}
        self.taken_out = {line: way for line, way in self.taken_out.items() if line not in own}
        self.taken_out |= dict.fromkeys(own & before, "branch")
        self.by_hand -= own
        self.by_hand |= {line for line in own & now if line.startswith("hand")}
        self.answered[leaf].clear()
        self.disturbed.add(leaf)

    def issue_closed(self, leaf):
        self.closed_by_person.add(leaf)
        self.reopened.discard(leaf)
        self.disturbed.add(leaf)

    def issue_reopened(self, leaf):
        self.closed_by_person.discard(leaf)
        self.reopened |= {leaf} & self.closed_by_us
        self.dropped.discard(leaf)
        self.disturbed.add(leaf)

    def issue_edited(self, leaf):
        self.answered[leaf].clear()
        self.disturbed.add(leaf)

    def word_said(self, leaf, word):
        self.words[leaf].append(word)
        if self.authors[leaf] == "asking":
            self.may_be_answered.add(leaf)

    def commanded(self, verb, leaf):
        """It allows once what the same command in a shell would."""
        self.commands[leaf] += 1
        self.disturbed.add(leaf)
        self.command_starts([verb, EPIC, leaf])
        if verb == "revert":
            self.to_revert.add(leaf)
        if verb == "approve":
            self.approved.add(leaf)
        if verb == "skip":
            self.to_skip.add(leaf)

    def setup_mended(self, refused):
        """A fault that has met only one leaf may be that leaf's. Once it has met two, neither may stay failed."""
        if len(refused) == 1:
            self.disturbed |= refused

    def state_lost(self):
        self.known_only_by_branch = set(LEAVES)
        self._forget_answers()

    def _forget_answers(self):
        for questions in self.answered.values():
            questions.clear()

    def command_starts(self, words):
        if not self.world.state.exists():
            # A kill came before the issue was closed. With no state, that cannot be told from a person's reopening.
            lines = self.lines(self.head())
            self.disturbed |= {leaf for leaf in LEAVES if holds_work(lines, leaf) and not self.world.is_closed(leaf)}
        # With neither the state nor its branch, nothing is left to keep a leaf's finding.
        at_risk = self.with_finding & self.known_only_by_branch
        self.with_finding -= {leaf for leaf in at_risk if not person.branch_of(self.world, leaf)}
        match words:
            case ["replay", _, leaf, *_]:
                self.replayed.add(leaf)
                self.dropped.discard(leaf)
                self.answered[leaf].clear()
                self.taken_out = {
                    line: way for line, way in self.taken_out.items() if leaf_of(line) != leaf or way == "branch"
                }
            case ["revert", _, leaf]:
                self.disturbed.add(leaf)
            case ["skip", _, leaf, *flags]:
                self.disturbed.add(leaf)
                self.skipped.add(leaf)
                self.released |= {leaf} if "--release" in flags else set()
            case ["clean", "--force"]:
                self.by_hand.clear()
                self.disturbed |= set(LEAVES)
                self._forget_answers()
        return self.snapshot()

    # What the command did.

    def command_ended(self, words, before, code, is_sound=True):
        """`code` is negative after a kill, and None for a command that only waits while a person acts."""
        calls, after = read_calls(self.world.agent), self.snapshot()
        was_killed = code is not None and code < 0
        self._check_calls(calls[before.calls :], was_killed)
        self._note_outcome(words, code, calls, after)
        self._check_replies(calls, after)
        lost = self.world.git("rev-list", f"{after.head}..{before.head}")
        assert not lost, f"invariant 8: the target lost {lost}"
        for commit in self.world.git("rev-list", "--reverse", "--first-parent", f"{before.head}..{after.head}").split():
            self._check_commit(commit, words, before, calls)
        self._check_issues(before, after, was_killed)
        self.to_skip = {leaf for leaf in self.to_skip if len(self._replies_on(leaf)) < self.commands[leaf]}
        if words == ["wave", EPIC] and code is not None and code >= 0 and is_sound:
            self._check_whole_wave(after, code)

    def _note_outcome(self, words, code, calls, after):
        if words[0] == "skip" and code == 0:
            self.dropped.add(words[2])
        if words[0] == "approve" and code != 2:
            leaf = words[2]
            self.approved.add(leaf)
            self.whole[leaf] = self.whole[leaf] & self.lines(after.head) or self.whole[leaf]
        if words[0] == "approve" and code == 0:
            self.approvals += 1
            self.approved_faults |= {line for call in calls if call["leaf"] == words[2] for line in call["left"]}

    def _replies_on(self, leaf):
        return list(self.world.issues.glob(f"{leaf}.comments/command*.md"))

    def _check_replies(self, calls, after):
        for leaf in LEAVES:
            paths = self._replies_on(leaf)
            assert len(paths) <= self.commands[leaf], f"invariant 18: a command on #{leaf} got two replies"
            for path in paths:
                text = path.read_text()
                if path not in self.replies:
                    verb = text.splitlines()[0].split()[-1]
                    self._note_outcome([verb, EPIC, leaf], 2 if "Not done" in text else 0, calls, after)
                assert self.replies.setdefault(path, text) == text, f"invariant 18: a command on #{leaf} acted twice"

    def _check_calls(self, calls, was_killed):
        last = {call["leaf"]: call for call in calls}
        self.known_only_by_branch -= last.keys()
        for call in calls:
            leaf, role = call["leaf"], call["role"]
            if role == "implement" and role in self.answered[leaf] and leaf in self.may_be_answered:
                self.may_be_answered.remove(leaf)
                self.answered[leaf].clear()
            question = role if role == "implement" else repr((call["prompt"], call["found"]))
            assert question not in self.answered[leaf], f"invariant 8: `{role}` of #{leaf} was paid for twice"
            # A skip or a closed issue ends the leaf's agent, maybe between its line in the log and its answer.
            was_stopped = leaf in self.to_skip | self.dropped | self.closed_by_person
            may_be_unrecorded = (was_killed or was_stopped) and call is last[leaf]
            if not may_be_unrecorded:
                self.answered[leaf].add(question)
                self.with_finding |= {leaf} if role == "skeptic" else set()

    def _check_commit(self, commit, words, before, calls):
        shown = self.world.git("log", "-1", "--format=%T %(trailers:key=Orchestrator-Leaf,valueonly)", commit)
        tree, *trailers = shown.split()
        assert tree in read_lines(self.world.folder / "green-trees"), f"invariant 3: no gate passed {commit}"
        old, new = self.lines(f"{commit}^"), self.lines(commit)
        files = self.world.git("diff", "--name-only", f"{commit}^", commit).split()
        names = {path.rpartition("/")[2] for path in files}
        if not trailers:
            asked = self.to_revert | ({words[2]} if words[0] == "revert" else set())
            assert asked, f"invariant 4: {commit} is no leaf's, and no revert was asked for"
            reverted = {leaf for leaf in asked if names == {f"{leaf}.txt"}}
            assert reverted, f"invariant 4: the revert of one of {asked} changed {files}"
            self.to_revert -= reverted
            self.taken_out |= dict.fromkeys(old - new, "reverted")
            return
        leaf = int(trailers[0].removeprefix("#"))
        others = {line for line in new - old if leaf_of(line) != leaf}
        assert not others, f"invariant 19: {others} rode in with #{leaf}"
        assert names == {f"{leaf}.txt"}, f"invariant 4: the landing of #{leaf} changed {files}"
        is_guarded = any(path.startswith(f"{GUARDED}/") for path in files)
        assert not is_guarded or leaf in self.approved, f"invariant 4: #{leaf} changed {files} with no approval"
        self._check_review(leaf, new - old, calls)
        prompts = "".join(call["prompt"] for call in calls if call["leaf"] == leaf)
        unread = [word for word in self.words[leaf] if word not in prompts]
        assert not unread, f"invariant 18: #{leaf} landed past {unread}, which no agent read"
        self._check_wanted(leaf, old, new, before)
        missing = {line for line in self.by_hand - new if leaf_of(line) == leaf}
        assert not missing, f"invariant 8: #{leaf} landed without a person's {missing}"
        self.by_hand -= new
        self.whole[leaf] = new - old
        for leaves in (self.reopened, self.replayed, self.closed_by_us):
            leaves.discard(leaf)

    def _check_review(self, leaf, added, calls):
        prompts = [call["prompt"] for call in calls if (call["role"], call["leaf"]) == ("review", leaf)]
        unseen = {line for line in added if not any(f"+{line}" in prompt for prompt in prompts)}
        assert not unseen, f"invariant 4: no reviewer of #{leaf} saw {unseen}"
        faults = {line for line in added - self.approved_faults if line.startswith("FAULT")}
        assert not (faults and leaf in self.with_finding), f"invariant 4: #{leaf} landed with its confirmed fault"

    def _check_wanted(self, leaf, old, new, before):
        assert leaf not in before.closed or leaf in self.replayed, f"invariant 2: #{leaf} landed though it was closed"
        assert leaf not in self.to_skip, f"invariant 18: #{leaf} landed past `/orchestrator skip`"
        assert leaf not in self.dropped, f"invariant 8: #{leaf} landed though it was skipped"
        assert not self.is_whole(old, leaf) or leaf in self.replayed, f"invariant 8: #{leaf} landed twice"
        # A dropped commit may come back, because its issue is open again.
        back = {line for line in new - old if self.taken_out.get(line) in ("reverted", "branch")}
        assert not back, f"invariant 2: what was taken out came back unasked: {back}"
        if (blocker := BLOCKERS.get(leaf)) and blocker not in self.closed_by_person | self.released:
            assert self.is_whole(old, blocker), f"invariant 2: #{leaf} landed without its blocker #{blocker}"

    def _undone(self, lines):
        """The leaves that are neither on the target nor closed by a person."""
        missing = {leaf for leaf in LEAVES if not self.is_whole(lines, leaf)}
        return (missing | self.reopened) - self.closed_by_person

    def _check_issues(self, before, after, was_killed):
        undone = self._undone(self.lines(after.head))
        closed = after.closed - before.closed
        self.closed_by_person &= after.closed
        assert not closed & undone, f"invariant 2: we closed {set(closed & undone)}, which is not done"
        assert not (EPIC in closed and undone), f"invariant 2: we closed the epic without {undone}"
        if not was_killed:
            self.closed_by_us |= closed
        filed = Counter(path.read_text().splitlines()[1] for path in self.world.issues.glob("*.md"))
        twice = [
            title for title, count in filed.items() if title.startswith("title") and count > max(1, self.approvals)
        ]
        assert not twice, f"invariant 8: filed twice: {twice}"

    def _check_whole_wave(self, after, code):
        lines = self.lines(after.head)
        undone = self._undone(lines)
        assert code in (0, 1), f"invariant 8: the wave cannot carry on, and exits with {code}"
        assert code or undone <= self.skipped, f"invariant 2: the wave exits with 0 without {undone - self.skipped}"
        unanswered = [leaf for leaf in LEAVES if len(self._replies_on(leaf)) < self.commands[leaf]]
        assert not unanswered, f"invariant 18: the wave left a command on {unanswered} with no reply"
        stopped = self.disturbed | {leaf for leaf in LEAVES if self.authors[leaf] in ("stubborn", "asking")}
        due = {leaf for leaf in LEAVES if not {leaf, BLOCKERS.get(leaf)} & stopped}
        assert not due & undone, f"invariant 8: the wave did not carry on with {due & undone}"
