"""Which passages of an issue list its children, and which issues each passage is about."""

import re
from collections import defaultdict
from collections.abc import Sequence

from orchestrator.core.errors import UsageError
from orchestrator.planning.references import Ref
from orchestrator.planning.text.diagram import read_diagram
from orchestrator.planning.text.marked import REF, RUN, Marked, bare_run, leading, listed, titled
from orchestrator.planning.text.mermaid import read_chart
from orchestrator.planning.text.passages import Passage
from orchestrator.planning.text.statements import chain, opening, sentences, statements

# Ten edges for each issue of the largest epic. Two ranges in one sentence multiply, so a short text could ask for more.
MAX_LINKS = 20_000

_SEVERAL = 3
_CHART_READERS = {"mermaid": read_chart, "diagram": read_diagram}
_LISTS_WORK = ("", "children", "work")
_LABELLED = re.compile(rf"[\w ()-]{{1,40}}: ?{RUN}\.?")
# `#9 had the same symptom` is a sentence, where `#9 Cart totals` is an entry with its title.
_RUNS_ON = re.compile(rf"{REF} (?:is|was|ha[sd]|may|might|seems|looks|reports|shows|did|does|\w+ed)\b")
# A task list often follows the opening paragraphs with no heading of its own.
_PREFACE = re.compile(r"\W*(?:background|context|motivation)\W*$", re.IGNORECASE)
_NAMES_ITS_TRACKER = re.compile(r"\W*tracking[ -]issue\b", re.IGNORECASE)
_DISOWNED = re.compile(
    r"[(—–:,-] ?(?:not (?:part of|in) this epic|no longer (?:in|part of)|out of scope|tracked (?:elsewhere|separately)"
    r"|(?:dropped|cancell?ed|won't do)(?: ?$|[),]))",
    re.IGNORECASE,
)


class Outline:
    def __init__(
        self,
        number: int,
        passages: Sequence[Passage],
        repo: str | None,
        *,
        tracks: bool,
        native: Sequence[Ref],
        is_called_tracker: bool = False,
    ) -> None:
        """`tracks`: the issue is known to be an epic or an umbrella. `native` are its native children."""
        self.number = number
        self._tracks, self._is_called_tracker = tracks, is_called_tracker
        self.marked = {
            passage: Marked(passage.text, repo, bare_numbers=passage.topic in ("needs", "blocks", "children"))
            for passage in passages
            if passage.kind not in _CHART_READERS
        }
        self.charts = {p: _CHART_READERS[p.kind](p.text, repo) for p in passages if p.kind in _CHART_READERS}
        self._stands_for = {p: leading(m.text) or titled(m.text) for p, m in self.marked.items() if p.is_entry}
        """The marks of the issues that each list item, row or heading stands for."""
        sure, possible = self._lists()
        self.listing = sure or ({} if native else possible)
        """The children that each passage lists."""
        refuse_past_limit(sum(map(len, self.listing.values())))
        self.listed_under: dict[Passage | None, list[Ref]] = defaultdict(list)
        """The children below each heading or item."""
        for passage, refs in self.listing.items():
            self.listed_under[passage.parent] += refs
        self._listed = {ref for refs in self.listing.values() for ref in refs} - {number}
        self.children = {*native, *self._listed}

    def owners(self, passage: Passage) -> list[Ref] | None:
        """The issues of the item, row or heading that a passage is part of. None if it is part of no such entry."""
        if passage.kind == "heading" and not self._stands_for[passage] and passage in self.listed_under:
            return self.listed_under[passage]  # `Phase 2 (after #1)` speaks for its list.
        entry: Passage | None = passage
        while entry:
            marks = self._stands_for.get(entry)
            if marks and (entry in self.listing or entry.kind != "heading"):
                # Under `Blocked by`, the item's issue is the object. In a leaf, `Undo this (#4)` is still its own task.
                is_object = entry is passage and entry.topic in ("needs", "blocks") and not self.ledger_row(entry)
                is_subject = entry in self.listing or entry.kind == "row" or leading(self.marked[entry].text)
                if is_subject and not is_object:
                    return self.marked[entry].refs(marks)
            elif entry.kind == "row" or (entry.kind == "checkbox" and self._listed and entry.topic != "needs"):
                return []
            entry = entry.parent
        return None

    def ledger_row(self, passage: Passage) -> list[Ref]:
        """The children that a line under an epic's Dependencies or Order is about: no epic waits for its own child."""
        is_under_entry = passage.parent is not None and bool(self._stands_for.get(passage.parent))
        if passage.topic not in ("needs", "order") or passage.kind == "value" or is_under_entry:
            return []
        marked = self.marked[passage]
        refs = marked.refs(leading(marked.text) or self._stands_for.get(passage, ""))
        return [] if self.children.isdisjoint(refs) else refs

    def lists_only_in_passing(self) -> bool:
        """Whether its list reads like a bug report's: a stray bullet with an issue, or an order that holds itself."""
        if any(passage.topic == "children" or passage.phase for passage in self.listing):
            return False
        if all(passage.topic == "order" and self.number in refs for passage, refs in self.listing.items()):
            return bool(self.listing)
        if any(passage.kind != "bullet" for passage in self.listing):
            return False
        bullets = sum(passage.kind == "bullet" and passage.topic in _LISTS_WORK for passage in self.marked)
        is_one_sentence = len(self.listing) == 1 and any(_RUNS_ON.match(self.marked[p].text) for p in self.listing)
        return is_one_sentence or 2 * len(self._listed) < bullets

    def is_mostly_references(self) -> bool:
        """Whether half of its lines or more only name issues, and name several."""
        runs = self._bare_runs()
        lines = sum(passage.kind != "heading" and passage.topic in _LISTS_WORK for passage in self.marked)
        return len({ref for refs in runs.values() for ref in refs}) >= _SEVERAL and 2 * len(runs) >= lines

    def _bare_runs(self) -> dict[Passage, list[Ref]]:
        own = {p: marked for p, marked in self.marked.items() if p.topic in _LISTS_WORK and not p.is_cited}
        return {passage: marked.refs(run) for passage, marked in own.items() if (run := bare_run(marked.text))}

    def loose_boxes(self) -> list[str]:
        """The tasks that have an unticked checkbox and no issue."""
        boxes = (p for p, marks in self._stands_for.items() if p.kind == "checkbox" and not marks and not p.ticked)
        tasks = (box for box in boxes if box.topic in _LISTS_WORK and box not in self.listed_under)
        return [task.text for task in tasks if re.match(r"\W*\w", task.text) and not self._is_under_child(task)]

    def would_list(self, passage: Passage) -> list[Ref]:
        """The issues that a passage lists, if it is one that lists children."""
        marked = self.marked[passage]
        if passage.is_cited or _DISOWNED.search(marked.text) or self._is_remark(passage):
            return []
        if passage.kind == "value" and _NAMES_ITS_TRACKER.match(passage.label):
            return []
        first = sentences(marked.text)[0][0]
        if passage.is_entry and not (passage.topic == "order" and chain(first)):
            return marked.refs(self._stands_for[passage])
        if passage.topic and leading(first) and chain(first):
            return marked.refs(first)
        if passage.kind == "value" or (passage.topic in ("children", "work") and leading(first)):
            return marked.refs(listed(opening(first), labelled=True))
        said = (statement for sentence, _ in sentences(marked.text) for statement in statements(sentence))
        return marked.refs("".join(each.objects for each in said if each.verb == "children" and not each.subject))

    def _is_remark(self, passage: Passage) -> bool:
        """Whether it only describes the item above it. A checkbox never does, nor a bullet in a tree of bullets."""
        parent = passage.parent
        if parent is None or parent.kind == "heading" or not self._stands_for.get(parent):
            return False
        return passage.kind != "checkbox" and (passage.kind, parent.kind) != ("bullet", "bullet")

    def _is_under_child(self, passage: Passage) -> bool:
        """A box under a child's line or heading is on that child's own checklist."""
        return passage.parent is not None and (passage.parent in self.listing or self._is_under_child(passage.parent))

    def _lists(self) -> tuple[dict[Passage, list[Ref]], dict[Passage, list[Ref]]]:
        """The passages that surely list children, and those that do if nothing else does.

        A leaf taken for an umbrella would be closed with its work undone, so a leaf needs plainer evidence.
        """
        tasks = [p for p in self._stands_for if p.kind != "heading" and p.topic in _LISTS_WORK]
        expects_children = self._tracks or 2 * sum(bool(self._stands_for[task]) for task in tasks) > len(tasks)
        sure: dict[Passage, list[Ref]] = {}
        possible: dict[Passage, list[Ref]] = {}
        for passage, marked in self.marked.items():
            if not re.search(REF, marked.text) or not (_may_list(passage) and (refs := self.would_list(passage))):
                continue
            if passage.kind == "checkbox" and passage.topic in _LISTS_WORK:
                is_sure = expects_children or bool(leading(marked.text))
            elif passage.topic == "children":
                is_sure = expects_children or passage.kind == "value"
            else:
                is_sure = self._tracks and passage.topic == "work"
            if is_sure or self._tracks:
                (sure if is_sure else possible)[passage] = refs
                refuse_past_limit(len(sure) + len(possible))
        if self._tracks and not possible:
            possible = self._labelled_ranges()
            if self._is_called_tracker:
                possible |= self._bare_runs()
        for passage, chart in self.charts.items():
            if passage.topic == "children":
                sure[passage] = chart.issues
            elif self._tracks and passage.topic not in ("aside", "untouched"):
                possible[passage] = chart.issues
        return sure, possible

    def _labelled_ranges(self) -> dict[Passage, list[Ref]]:
        """Lines such as `Urgent: #4–#7`, whatever the label. Without a range, they may be a bug report's history."""
        lines = {p: m for p, m in self.marked.items() if not p.topic and not p.is_cited and _LABELLED.fullmatch(m.text)}
        has_range = any(len(marked.refs(mark)) > 1 for marked in lines.values() for mark in marked.text)
        return {passage: marked.refs(marked.text) for passage, marked in lines.items() if has_range}


def _may_list(passage: Passage) -> bool:
    is_phased_ledger = passage.topic == "needs" and bool(passage.phase) and passage.is_entry
    follows_preface = passage.kind == "checkbox" and bool(_PREFACE.match(passage.label))
    return passage.topic in (*_LISTS_WORK, "order") or is_phased_ledger or follows_preface


def refuse_past_limit(links: int) -> None:
    if links > MAX_LINKS:
        raise UsageError(f"its text gives more than {MAX_LINKS} links", "Put the issues under umbrellas.")
