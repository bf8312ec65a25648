"""One issue file of the local forge: optional YAML front matter, then a body.

Keys that are not ours stay in the body as its front matter, where planning reads `depends_on` and the like.
"""

import codecs
import difflib
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NoReturn

import yaml

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue, IssueState, Size

_KEYS = ("title", "parent", "blocked_by", "files", "size", "state", "state_reason", "labels")
_SPELLINGS = {key.replace("_", ""): key for key in _KEYS}
_NO_TYPOS = {"stage", "label"}
_NOTHING = {"", "~", "null", "none"}
_OPENING = re.compile(r"\ufeff?\s*---[ \t]*(?:\r\n|\n|\r)")
_CLOSING = re.compile(r"(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n|\n|\r|\Z)")
_REFERENCE = re.compile(r"(?:https?://[^/]+/(?P<site>[\w.-]+/[\w.-]+)/issues/|(?P<repo>[\w.-]+/[\w.-]+)?#)?(\d{1,18})")
# YAML takes `#12` for a comment and `*.py` for an alias. Each is hidden from it behind one private-use character,
# which leaves every position as it was.
_HIDE, _SHOW = str.maketrans("#*\xa0", "\ue023\ue02a "), str.maketrans("\ue023\ue02a", "#*")
_MISREAD = re.compile(r"#(?=\d)|\*(?=[*./])|(?<=[:,-])\xa0")


def encoding_of(data: bytes) -> str:
    """PowerShell's `>` writes UTF-16."""
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2], "utf-8")


@lru_cache(maxsize=256)
def _composed(front: str) -> yaml.Node | None:
    """An issue is read afresh several times on its way, and parsing is most of that. Nothing changes the nodes."""
    root: yaml.Node | None = yaml.compose(front, yaml.BaseLoader)
    return root


class IssueFile:
    """An issue file as it is now. A broken one raises `UsageError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            data = path.read_bytes()
            self._encoding = encoding_of(data)
            self._text = data.decode(self._encoding)
        except OSError as error:
            self._refuse(f"cannot be read: {error.strerror}", "Make it a readable file, or remove it.")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            self._refuse(f"line {line} is not UTF-8", "Save the file as UTF-8.")
        # Read as an issue, it would have no parent, and its epic could close without it.
        if not self._text.removeprefix("\ufeff").strip():
            self._refuse("the file is empty", "Write the issue in it, or remove it.")
        self._ours: dict[str, yaml.Node] = {}
        self.milestone = self._type = ""
        self._front: yaml.MappingNode | None = None
        self._start = self._end = 0
        self._body = self._text.removeprefix("\ufeff")
        if opening := _OPENING.match(self._text):
            if not (closing := _CLOSING.search(self._text, opening.end())):
                self._refuse("the front matter is never closed", "End it with a line `---`.")
            self._start, self._end = opening.end(), closing.start()
            self._body = self._read_front(self._text[self._start : self._end]) + self._text[closing.end() :]

    def issue(self, repo: str | None) -> Issue:
        """The issue, without its children: only other files name those."""
        parents, elsewhere = self._references("parent", repo)
        if len(parents) > 1 or elsewhere:
            self._refuse("`parent` must be one issue of this repository")
        blockers, foreign = self._references("blocked_by", repo)
        body = re.sub(r"\r\n?", "\n", self._body)
        heading = re.match(r"\s*#{1,6} +(.+)", body)
        sizes: dict[str, Size] = {"small": "small", "large": "large"}
        return Issue(
            number=int(self.path.stem),
            title=self._value("title") or (heading[1].strip() if heading else f"Issue {int(self.path.stem)}"),
            body=body,
            state=self._state(),
            parent=parents[0] if parents else None,
            blocked_by=blockers,
            foreign_blockers=foreign,
            files=self._values("files"),
            size=sizes.get(self._choice("size", *sizes)),
            labels=self._values("labels"),
            type=self._type,
        )

    def with_state(self, state: str) -> bytes:
        """The file with this state, and every other byte as it is."""
        text, found = self._text, re.search(r"\r\n?|\n", self._text)
        newline = found[0] if found else "\n"
        edits = []
        if self._not_planned_reason():
            edits.append(self._replacing("state_reason", "completed" if state == "closed" else "reopened"))
        if "state" in self._ours:
            edits.append(self._replacing("state", state))
        elif not self._start:
            at = int(text.startswith("\ufeff"))
            edits.append((at, at, f"---{newline}state: {state}{newline}---{newline}"))
        elif self._front and self._front.flow_style:
            at = self._start + self._front.start_mark.index + 1
            edits.append((at, at, f"state: {state}, "))
        else:
            indent = " " * self._front.start_mark.column if self._front else ""
            edits.append((self._end, self._end, f"{indent}state: {state}{newline}"))
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        return text.encode(self._encoding)

    def with_body(self, change: Callable[[str], str]) -> bytes:
        """The file with what follows its front matter changed."""
        return (self._text[: self._end] + change(self._text[self._end :])).encode(self._encoding)

    def _replacing(self, key: str, value: str) -> tuple[int, int, str]:
        start, end = self._ours[key].start_mark.index, self._ours[key].end_mark.index
        return self._start + start, self._start + end, value if end > start else f" {value}"

    def _read_front(self, front: str) -> str:
        """Take our keys, and give the others back as front matter."""
        lines = front.splitlines(keepends=True)
        hidden = "".join(
            line if line.lstrip().startswith("#") else _MISREAD.sub(lambda found: found[0].translate(_HIDE), line)
            for line in lines
        )
        try:
            root = _composed(hidden.replace("\t", " "))
        except (yaml.YAMLError, RecursionError) as error:
            at = getattr(error, "problem_mark", None)
            line = f" at line {len(self._text[: self._start].splitlines()) + at.line + 1}" if at else ""
            problem = getattr(error, "problem", None) or " ".join(str(error).split())
            self._refuse(f"the front matter is not YAML{line}: {problem}", "Quote a value that holds `: ` or brackets.")
        if root is None:
            return ""
        if not isinstance(root, yaml.MappingNode):
            self._refuse("the front matter is not a list of `key: value` lines")
        self._front, others = root, {}
        for name, value in root.value:
            key = _SPELLINGS.get(re.sub(r"[-_ ]", "", str(name.value).lower()))
            if key in self._ours:
                self._refuse(f"`{key}` is given twice")
            if str(name.value).lower() == "milestone" and isinstance(value, yaml.ScalarNode):
                self.milestone = str(value.value).translate(_SHOW)
            if str(name.value).lower() == "type" and isinstance(value, yaml.ScalarNode):
                self._type = str(value.value)
            if key:
                self._ours[key] = value
            else:
                others[str(name.value)] = front[name.start_mark.index : value.end_mark.index].rstrip()
        for name in others.keys() - _NO_TYPOS:
            for key in set(_KEYS) - self._ours.keys():
                if sorted(name) == sorted(key) or difflib.SequenceMatcher(None, name.lower(), key).ratio() >= 0.8:
                    self._refuse(f"unknown key `{name}`", f"The nearest known is `{key}`.")
        return "\n".join(["---", *others.values(), "---", ""]) if others else ""

    def _value(self, key: str) -> str:
        node = self._ours.get(key)
        if node and not isinstance(node, yaml.ScalarNode):
            self._refuse(f"`{key}` takes one value", "Quote a value that starts with a bracket.")
        return str(node.value).translate(_SHOW).strip() if node else ""

    def _values(self, key: str) -> tuple[str, ...]:
        node = self._ours.get(key)
        if isinstance(node, yaml.SequenceNode) and all(isinstance(item, yaml.ScalarNode) for item in node.value):
            values = [item.value for item in node.value]
        elif node is None or isinstance(node, yaml.ScalarNode):
            values = re.split(r"\n|,(?![^{]*\})", self._value(key))
        else:
            self._refuse(f"`{key}` takes one value or a plain list", "Quote a value that holds braces or brackets.")
        return tuple(value.translate(_SHOW).strip() for value in values if value.strip().lower() not in _NOTHING)

    def _choice(self, key: str, *allowed: str) -> str:
        value = re.sub(r"[- ]", "_", self._value(key).lower())
        if value not in (*allowed, *_NOTHING):
            self._refuse(f"`{key}` takes {', '.join(allowed)}, not `{self._value(key)}`")
        return value if value in allowed else ""

    def _not_planned_reason(self) -> bool:
        reason = self._choice("state_reason", "completed", "not_planned", "duplicate", "reopened")
        return reason in ("not_planned", "duplicate")

    def _state(self) -> IssueState:
        state, dropped = self._choice("state", "open", "closed", "not_planned"), self._not_planned_reason()
        if state == "not_planned" or (dropped and state != "open"):
            return "not_planned"
        return "closed" if state == "closed" else "open"

    def _references(self, key: str, repo: str | None) -> tuple[tuple[int, ...], tuple[str, ...]]:
        """The issues that a key names: in this repository, and in others."""
        here, elsewhere = [], []
        for word in " ".join(self._values(key)).replace(",", " ").split():
            if not (found := _REFERENCE.fullmatch(word)) or not int(found[3]):
                self._refuse(f"`{key}` takes issue numbers such as 12 or #12, not `{word}`")
            where = found["site"] or found["repo"]
            if where and where.lower() != (repo or "").lower():
                elsewhere.append(f"{where}#{int(found[3])}")
            else:
                here.append(int(found[3]))
        return tuple(dict.fromkeys(here)), tuple(dict.fromkeys(elsewhere))

    def _refuse(self, cause: str, hint: str = "Correct the file, then run the command again.") -> NoReturn:
        raise UsageError(f"{self.path}: {cause}", hint) from None
