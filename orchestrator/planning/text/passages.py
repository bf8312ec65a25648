"""An issue's Markdown as a flat list of passages, each with the topic that it stands under.

A heading, a label before a colon, a table's column and a key of the front matter all give a topic in the same way,
so nothing after this module knows which of them an author chose. Comments give no passage.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from orchestrator.planning.references import REFERENCE
from orchestrator.planning.text.diagram import is_diagram, node_remarks
from orchestrator.planning.text.inline import BOLD, plain
from orchestrator.planning.text.labels import (
    MAX_LABEL_CHARS,
    NEEDS,
    PHASE_WORD,
    Topic,
    is_sequence,
    phase_of,
    topic_introduced,
    topic_of,
)

PassageKind = Literal[
    "prose", "value", "heading", "bullet", "checkbox", "row", "mermaid", "diagram", "quotation", "code"
]

_PLAIN = ("", "text", "txt", "plain", "plaintext", "ascii")
_ORDERING = ("needs", "blocks", "order")
_MARKDOWN = MarkdownIt("commonmark", {"maxNesting": 40}).enable(["table", "strikethrough"])
_FRONT = re.compile(r"\s*---[ \t]*\n(?=[\w-]+ ?:|# )(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_LABELLED = re.compile(rf"{BOLD}?([^:`#{BOLD}]{{1,{MAX_LABEL_CHARS}}})(?:{BOLD} ?:|:{BOLD}|:(?!//)|{BOLD})(.*)")
_SEGMENT = re.compile(rf" [·•|] | (?={BOLD}[^{BOLD}]{{1,40}}(?::{BOLD}|{BOLD} ?:))")
_WRAPPED = re.compile(r"\n(?=[a-z][a-z'-]*[ ,.](?![^:\n]{0,20}:))|(?:(?<=,)|(?<= and)|(?<= on)|(?<= by)|(?<= not))\n")
_WRAPPED_BEFORE_CODE = re.compile(r"(\. [^.\n]{0,200}[a-z])\n(?=`)")
_BOX = re.compile(r"\[[ xX~-]?\](?: |$)")
_ALERT = re.compile(r"\[!(?:NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]|\*\*(?:Note|Warning|Important):?\*\*", re.IGNORECASE)
# A quotation is someone else's if it is introduced or answered.
_ATTRIBUTES = re.compile(r"(?i)(?::|\b(?:wrote|said|says|asked|from(?= @)|quot\w+)\b.{0,60})\W*$")
_ANSWERS = re.compile(r"(?i)\W*(?:(?:no|yes)(?! \w)|not|agreed|actually|that|this is (?:not|no|wrong))\b")
_OWN_OPENING = re.compile(r"(?i)^[^\w#]*(?:note[^\w#]+)?(?:this(?: issue| one)? |#\d+ )?(?:is )?")
_ROW_NAME = re.compile(rf"(?<![#\w/-])(?:{PHASE_WORD} )?[\w.-]+(?![\w#/])", re.IGNORECASE)
_ISSUE_COLUMN = re.compile(r"(?:sub-?|child |github )?(?:issue|ticket|incidencia|課題)s?(?: ?#| no\.?| number)?", re.I)
_PRE = re.compile(r"\A\s*<pre>(.*?)</pre>", re.DOTALL)
_HIDDEN_HTML = re.compile(r"<!--.*?(?:-->|\Z)|<(pre|code|del|s|blockquote|script|style)\b.*?(?:</\1>|\Z)", re.S | re.I)


@dataclass(frozen=True, eq=False)
class Passage:
    text: str = ""
    kind: PassageKind = "prose"
    """A `value` follows its label on one line, or fills a cell."""
    topic: Topic = ""
    label: str = ""
    """The words that gave the topic."""
    parent: "Passage | None" = None
    """The heading, list item or table row that it belongs to."""
    ticked: bool = False
    """For a checkbox: whether it is ticked or struck out."""
    phase: str = ""
    """The phase that it stands in, such as `wave 2`."""
    in_sequence: bool = False
    """Whether a heading or a lead above it says `in order`."""
    step: tuple[int, int] | None = None
    """For an item of a list that gives an order: which list, and its place there."""
    is_numbered: bool = False
    """Whether it stands in a numbered list."""

    @property
    def is_entry(self) -> bool:
        """Whether it can stand for an issue."""
        return self.kind in ("bullet", "checkbox", "row", "heading")

    @property
    def leads_a_list(self) -> bool:
        return self.kind == "heading" or self.text.endswith(":")

    @property
    def is_cited(self) -> bool:
        """Whether it is not the author's own statement, and so gives no child and no edge."""
        return self.kind in ("quotation", "code")


def passages(body: str, title: str, *, alerts: bool, tracks: bool) -> list[Passage]:
    """With `alerts`, a quotation may be the author's own words. `tracks`: the issue is an epic or an umbrella."""
    body = unicodedata.normalize("NFKC", re.sub(r"\r\n?", "\n", body)).lstrip("\ufeff").replace(BOLD, "")
    walk = _Walk(title, alerts, tracks)
    if front := _FRONT.match(body):
        walk.front_matter(front[1])
    walk.blocks(_parse(body[front.end() :] if front else body), Passage())
    return walk.found


def _parse(text: str) -> list[Node]:
    return Node(_MARKDOWN.parse(text)).children


def _text(node: Node) -> str:
    token = node.children[0].token if node.children else None
    return re.sub(r"[^\S\n]+", " ", plain(token.children or [])).strip() if token else ""


def _as_markdown(html: str) -> str:
    """Its text and its list items, without the indentation that Markdown would take for code."""
    text = re.sub(r"<[^<>]*>|<", "", html.replace("<li>", "\n- ")).strip()
    return re.sub(r"(?m)^ +(?=[^ -])", "", text)


def _unwrapped(text: str) -> str:
    """Join the lines that an editor broke in the middle of a sentence."""
    return _WRAPPED_BEFORE_CODE.sub(r"\1 ", _WRAPPED.sub(" ", text))


def _under(scope: Passage, label: str, topic: Topic) -> Passage:
    """Words that announce nothing keep the topic, and so does `Phase 1` under `Children` or `Out of scope`."""
    keeps = not topic or (topic == "work" and scope.topic not in ("", "aside"))
    scope = replace(scope, phase=phase_of(label) or scope.phase, in_sequence=scope.in_sequence or is_sequence(label))
    return scope if keeps else replace(scope, topic=topic, label=label.strip(" :")[-MAX_LABEL_CHARS:])


class _Walk:
    """A scope is a passage without text: what each passage found in it inherits."""

    def __init__(self, title: str, alerts: bool, tracks: bool) -> None:
        self.found: list[Passage] = []
        self._title, self._alerts, self._tracks = title, alerts, tracks

    def front_matter(self, text: str) -> None:
        """Read by lines, because YAML takes `#12` for a comment and `*.py` for an alias."""
        for key, value in re.findall(r"^([\w -]+):(.*(?:\n[ -].*)*)", text, re.MULTILINE):
            if topic := topic_of(key):
                lines = (re.sub(r"^ *- |(?:^| )# .*|[\"']", "", line).strip(" [],") for line in value.split("\n"))
                self.found.append(Passage(", ".join(filter(None, lines)), "value", topic, key))

    def blocks(self, nodes: Sequence[Node], outer: Passage, lead: Passage | None = None) -> None:
        """`lead` is the scope that a line gives to the one block after it."""
        headings = [(0, outer)]
        section = scope = outer
        for node in nodes:
            introduced = lead is not None
            here, lead = lead or scope, None
            if node.type == "heading":
                headings = [entry for entry in headings if entry[0] < int(node.tag[1])]
                section = scope = self._heading(_text(node).replace(BOLD, "").replace("\n", " "), headings[-1][1])
                headings.append((int(node.tag[1]), scope))
            elif node.type == "paragraph":
                text = _text(node)
                if bold := re.match(rf"{BOLD}([^{BOLD}\n]+){BOLD}:?(?:\n|$)", text) or _phase_line(text):
                    # A bold line heads the lists that follow, and the first paragraph only.
                    scope = self._heading(bold[1].replace(BOLD, ""), section)
                    lead = self._lines(text[bold.end() :], scope) or (None if text[bold.end() :] else scope)
                else:
                    lead = self._lines(text, here if introduced else section)
            elif node.type == "html_block":
                for preformatted in _PRE.findall(node.content):
                    self._code(preformatted, "", here)
                visible = _HIDDEN_HTML.sub("", node.content)
                if summary := re.search(r"<summary>(.{0,200}?)</summary>", visible, re.DOTALL):
                    here = scope = self._heading(re.sub(r"<[^<>]*>", "", summary[1]).strip(), section)
                    visible = visible[summary.end() :]
                shown = _as_markdown(visible)
                self.blocks(_parse(shown), here)
                if "</details>" in visible:
                    scope = section
                elif not shown:
                    lead = here
            elif node.type == "blockquote":
                self._quotation(node, here)
            else:
                self._block(node, here)

    def _block(self, node: Node, scope: Passage) -> None:
        if node.type.endswith("_list"):
            is_numbered_order = node.type == "ordered_list" and scope.topic == "order"
            gives_order = (is_numbered_order or scope.in_sequence) and not scope.step
            start = len(self.found)
            scope = replace(scope, is_numbered=node.type == "ordered_list")
            for place, item in enumerate(node.children):
                self._item(item.children, replace(scope, step=(start, place)) if gives_order else scope)
        elif node.type == "table":
            self._table(
                [[_text(cell) for cell in row.children] for part in node.children for row in part.children], scope
            )
        elif node.type in ("fence", "code_block"):
            self._code(node.content, node.info.strip().lower(), scope)

    def _code(self, text: str, language: str, scope: Passage) -> None:
        gives_order = scope.topic in ("order", "needs")
        may_draw = self._tracks and (gives_order or (language in _PLAIN and scope.topic not in ("aside", "untouched")))
        if language in ("[tasklist]", "tasklist"):
            self.blocks(_parse(text), _under(scope, "tasklist", "children" if not scope.topic else "work"))
        elif language == "mermaid":
            self.found.append(replace(scope, text=text, kind="mermaid"))
        elif scope.topic == "files" and language in _PLAIN:
            names = (re.fullmatch(r"[\s│├└─-]*(\S+)(?:\s+[#(—-].*)?", line) for line in text.splitlines())
            self.found += [replace(scope, text=name[1], kind="bullet") for name in names if name]
        elif may_draw and is_diagram(text):
            self.found.append(replace(scope, text=text, kind="diagram"))
            self.found += [Passage(remark, topic="aside") for remark in node_remarks(text)]
        elif may_draw and gives_order and language in _PLAIN:
            self.blocks(_parse(text.strip()), scope)
        else:
            self.found.append(Passage(text, "code", scope.topic))

    def _quotation(self, node: Node, scope: Passage) -> None:
        """An alert is the author's own text, and so is a line such as `> Blocked by #4` that quotes nobody."""
        tokens = [token for token in node.to_tokens() if token.type == "inline"]
        if self._alerts and tokens and _ALERT.match(tokens[0].content):
            self.blocks(node.children, scope)
            return
        before, after = (
            _text(other) if other and other.type == "paragraph" else ""
            for other in (node.previous_sibling, node.next_sibling)
        )
        may_be_own = self._alerts and not (_ATTRIBUTES.search(before) or _ANSWERS.match(after))
        for line in (line for token in tokens for line in plain(token.children or []).split("\n")):
            if may_be_own and (scope.topic in _ORDERING or _states_order(line)):
                self._line(line, scope, "prose")
            else:
                self.found.append(Passage(line.replace(BOLD, ""), "quotation"))

    def _heading(self, text: str, outer: Passage) -> Passage:
        if not REFERENCE.search(text):
            heading = Passage(text, "heading", outer.topic, outer.label, outer.parent, phase=phase_of(text))
            self.found.append(heading)
            if (found := _LABELLED.fullmatch(text)) and topic_of(found[1]) in ("size", "files") and found[2]:
                self._line(text, outer, "prose")
                return outer
            if self._is_title(text):
                return outer
            scope = _under(outer, text, topic_introduced(text) if text.endswith(":") else topic_of(text))
            return replace(scope, parent=outer.parent if _names_issue(outer.parent) else heading)
        return replace(
            _under(outer, text, topic_of(text)),
            parent=self._line(text, replace(outer, phase=phase_of(text) or outer.phase), "heading"),
        )

    def _is_title(self, heading: str) -> bool:
        """`Dependencies: upgrade them` as the issue's title announces nothing, and nor does `Epic` in an epic."""
        if self._tracks and topic_of(heading) == "parent":
            return bool(re.match(r"(?i)\W*(?:epic|umbrella)", heading))
        return heading == self._title and bool(re.search(r"\w(?::| [—–-]) \w", heading))

    def _item(self, nodes: Sequence[Node], scope: Passage) -> None:
        if not nodes or nodes[0].type != "paragraph":
            self.blocks(nodes, scope)
            return
        first, _, rest = _unwrapped(_text(nodes[0])).partition("\n")
        box = _BOX.match(first)
        first = first[box.end() :] if box else first
        ticked = bool(box and box[0].strip("[] "))
        inner = replace(scope, parent=self._line(first, replace(scope, ticked=ticked), "checkbox" if box else "bullet"))
        if inner.parent and (inner.parent.kind == "value" or REFERENCE.search(first)) and scope.topic != "children":
            inner = inner if scope.topic in ("work", "aside", "untouched") else replace(inner, topic="", label="")
        inner = _lead(first, inner) or inner
        self.blocks(nodes[1:], inner, self._lines(rest, inner))

    def _lines(self, text: str, scope: Passage) -> Passage | None:
        """Returns the scope that the last line gives to the next block, if it gives one."""
        lead = None
        for line in _unwrapped(text).split("\n") if text else ():
            if lead := _lead(line, scope):
                if not topic_of(line.replace(BOLD, "")) or REFERENCE.search(line):
                    self._line(line, scope, "prose")
                elif phase_of(line):  # The label may go on: `Phase 2, after phase 1:`.
                    self.found.append(replace(lead, text=line.replace(BOLD, ""), kind="heading"))
                scope = lead
            else:
                self._line(line, scope, "prose")
        return lead

    def _line(self, line: str, scope: Passage, kind: PassageKind) -> Passage:
        """One passage for each part of `Size: S · Depends on: #2`. Returns the first."""
        made = []
        for part in _SEGMENT.split(line):
            passage = replace(scope, text=part.replace(BOLD, "").strip(), kind=kind)
            if (found := _LABELLED.fullmatch(part.strip())) and (topic := topic_of(found[1])):
                # In `- [ ] Location: #12`, the first word is the task's name.
                is_name = kind == "checkbox" and topic not in ("needs", "blocks") and REFERENCE.search(part)
                if not is_name and not (topic == "aside" and ":" not in part):
                    if phase := phase_of(found[1]):  # The label may go on: `Phase 2 (after phase 1)`.
                        self.found.append(replace(scope, text=found[1], kind="heading", phase=phase))
                    value = found[2].replace(BOLD, "").strip()
                    passage = replace(_under(scope, found[1], topic), text=value, kind="value")
            self.found.append(passage)
            made.append(passage)
            if kind != "prose":
                scope, kind = replace(scope, parent=passage), "prose"
        return made[0]

    def _table(self, table: list[list[str]], scope: Passage) -> None:
        head, *rows = [[cell.replace(BOLD, "").replace("\n", ", ") for cell in row] for row in table]
        topics = [topic_of(name) for name in head]
        if len(head) == 2 and any(topic_of(row[0]) in ("needs", "blocks", "size", "files") for row in rows):
            for name, value in (head, *rows):
                self._line(f"{name}: {value}", scope, "prose")
            return
        column = _issue_column(head, topics, rows)
        if column is not None:
            for row in rows:
                row[column] = f"#{row[column]}" if row[column].isdecimal() else row[column]
            if "needs" in topics or (not scope.topic and _ISSUE_COLUMN.fullmatch(head[column])):
                scope = scope if scope.topic in ("children", "aside", "untouched") else replace(scope, topic="work")
        # `Depends on: 1, 2` means the rows that the first column calls so.
        issues = {row[0]: REFERENCE.finditer(row[column]) for row in rows if column is not None}
        keys = {key: named for key, refs in issues.items() if (named := ", ".join(ref[0] for ref in refs))}
        start = len(self.found)
        for row in rows:
            parent = scope.parent
            if column is not None:
                phase = phase_of(row[0]) or phase_of(f"{head[0]} {row[0]}") or scope.phase
                place_in_order = row[topics.index("order")] if "order" in topics else ""
                step = (start, int(place_in_order)) if re.fullmatch(r"[0-9]{1,4}", place_in_order) else scope.step
                self.found.append(parent := replace(scope, text=row[column], kind="row", phase=phase, step=step))
            if "files" in topics or (column is None and scope.topic == "files"):
                # The other cells say what becomes of the file: `rename to b.py`, `do not touch`.
                at = topics.index("files") if "files" in topics else 0
                text = " — ".join([row[at], *(cell for place, cell in enumerate(row) if place != at)])
                inner = scope if scope.topic == "untouched" else _under(scope, head[at], topics[at])
                self.found.append(replace(inner, text=text, kind="value", parent=parent))
            for place, (name, topic, cell) in enumerate(zip(head, topics, row, strict=True)):
                if place != column and topic in ("needs", "blocks"):
                    cell = _ROW_NAME.sub(lambda word: keys.get(word[0], word[0]), cell)
                    self.found.append(Passage(cell, "value", topic, name, parent))
                elif place != column and topic != "files":
                    aside: Topic = "untouched" if scope.topic == "untouched" else "aside"
                    self.found.append(Passage(cell, "value", "size" if topic == "size" else aside, name, parent))


def _names_issue(passage: Passage | None) -> bool:
    return passage is not None and bool(REFERENCE.search(passage.text))


def _states_order(line: str) -> bool:
    """Whether a sentence or a part of the line opens like `Blocked by` or `Note: this depends on`."""
    parts = (part for sentence in line.split(". ") for part in _SEGMENT.split(sentence))
    openings = (_OWN_OPENING.sub("", part).partition("#")[0] for part in parts)
    return any(topic_of(words) in _ORDERING or re.match(rf"(?i)(?:{NEEDS}) {PHASE_WORD}", words) for words in openings)


def _phase_line(text: str) -> re.Match[str] | None:
    """`**Wave 2** (after wave 1)` is a heading too, though only a part of it is bold."""
    return re.match(rf"({BOLD}[^{BOLD}\n]+{BOLD} \([^()\n]*\)):?(?:\n|$)", text) if phase_of(text) else None


def _lead(line: str, scope: Passage) -> Passage | None:
    """The scope of what follows a line that is only a label, or ends in a colon."""
    words = line.replace(BOLD, "").strip()
    if words.endswith(":"):
        return _under(scope, words, topic_introduced(words))
    topic = "" if REFERENCE.search(words) or ":" in words else topic_of(words)
    is_label = topic in ("needs", "blocks", "children", "files") or (topic and len(words.split()) <= 3)
    return _under(scope, words, topic) if is_label and not re.search(r"[`.]", words) else None


def _issue_column(head: list[str], topics: list[Topic], rows: list[list[str]]) -> int | None:
    """The column that says which issue a row is about."""
    candidates = []
    for place, (name, topic) in enumerate(zip(head, topics, strict=True)):
        is_named = bool(_ISSUE_COLUMN.fullmatch(name))
        count = sum(bool(REFERENCE.search(row[place])) or (is_named and row[place].isdecimal()) for row in rows)
        if count and (is_named or topic in ("", "children", "work")):
            candidates.append((not is_named, -count, place))
    return min(candidates)[2] if candidates else None
