"""Finds the tests that a file's text defines, and which of them a report's name stands for. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

_NAMED = re.compile(
    r"\s*(?:async )?(?:def|func|function|public function) (?:\([^)]*\) )?(?P<name>(?:test|Test|Example|Fuzz)\w*)"
    r"|\s*(?:x?it|x?test|specify)(?:\.\w+)*[( ]\s*(?P<quote>[\"'`])(?P<title>.+?)(?P=quote)"
)
_MARK = re.compile(r"\s*(#\[(\w+::)?(test|rstest|test_case)\b|@(Parameterized)?Test\b|\[(Fact|Theory|Test)\b)")
_MARKED = re.compile(r".*?\b(?:fn|void|fun|Task) (?P<name>\w+)")
_HELPER = re.compile(r"\s*(?:async )?(?:def|func|function|const|let|var) (\w+)|\s*(\w+)(?:: [^=]+)? = ")
_DECORATOR = ("@", "#[", "[Fact", "[Theory", "[Test")
_PLAIN_METHOD = re.compile(r"(?:async )?def \(self\)(?: -> None)?:")
_WORD = re.compile(r"\w+")
# No test's head is this long, and minified code would be slow to search.
_LONGEST_HEAD = 500
_CANDIDATES = 20
# What a formatter may add or take out.
_LAYOUT = str.maketrans("", "", " \t\"',;")
_COMMENT = re.compile(r"#(?!\[)|//")
_DOCSTRING = re.compile(r"\A(\s*(?:async )?def [^\n]*:\n)\s*r?(\"\"\"|''').*?\2", re.DOTALL)

Body = tuple[str, ...]
"""A test's lines with its decorators, but with no name, indentation, blank line, comment line or docstring."""


@dataclass(frozen=True)
class Definitions:
    """The tests in some files."""

    bodies: dict[str, list[Body]]
    words: frozenset[str]
    is_complete: bool
    """Whether tests were found in each of the files."""

    def title_of(self, name: str) -> str | None:
        """Jest and Mocha put the titles of its suites before a test's own."""
        for own in (name.partition("::")[2], short_name(name)) if self.bodies else ():
            words = own.split(" ")
            for start in range(len(words)):
                if (title := " ".join(words[start:])) in self.bodies:
                    return title
        return None

    def ignores_its_class(self, title: str) -> bool:
        """Whether it is one Python method with no fixture or `self`, and so the same in each class that inherits it."""
        bodies = self.bodies.get(title, [])
        if len(bodies) != 1 or not _PLAIN_METHOD.fullmatch(bodies[0][0]):
            return False
        return {"self", "super"}.isdisjoint(_WORD.findall(" ".join(bodies[0][1:])))

    def mention(self, name: str) -> bool:
        """Whether the test may be in these files. This also serves a language whose tests are not found."""
        words = _WORD.findall(short_name(name))
        return bool(self.title_of(name)) or (bool(words) and self.words.issuperset(words))


def definitions_in(contents: Iterable[bytes]) -> Definitions:
    bodies, words, is_complete = defaultdict(list), set(), True
    for content in filter(None, contents):
        text = content.decode(errors="replace")
        words.update(_WORD.findall(text))
        tests = list(_tests(text.splitlines()))
        is_complete = is_complete and bool(tests)
        for title, body in tests:
            bodies[title].append(body)
    return Definitions(dict(bodies), frozenset(words), is_complete)


def altered_titles(old: Definitions, new: Definitions) -> set[str]:
    """The tests that keep their names and not their text."""
    kept = old.bodies.keys() & new.bodies.keys()
    return {title for title in kept if not set(old.bodies[title]) <= set(new.bodies[title])}


def altered_helpers(old: Iterable[bytes], new: Iterable[bytes]) -> set[str]:
    """The functions and tables in files of tests that keep their names and not their text. Each can weaken a test."""
    before, after = _helpers(old), _helpers(new)
    return {name for name in before.keys() & after.keys() if not before[name] <= after[name]}


def _helpers(contents: Iterable[bytes]) -> dict[str, set[Body]]:
    found = defaultdict(set)
    for content in contents:
        lines, index = content.decode(errors="replace").splitlines(), 0
        while index < len(lines):
            start = lines[index][:_LONGEST_HEAD]
            is_test, helper = _NAMED.match(start), _HELPER.match(start)
            end = _end_of_block(lines, index) if is_test or helper else index + 1
            if helper and not is_test and "require(" not in start:
                found[helper[1] or helper[2]].add(_body(lines[index:end]))
            index = end
    return found


def renamed_titles(old: Definitions, new: Definitions) -> dict[str, str]:
    """For a name that is gone, a new one whose test has the same text in any layout, or else every line of the old."""
    gone, arrived = sorted(old.bodies.keys() - new.bodies.keys()), sorted(new.bodies.keys() - old.bodies.keys())
    by_text = {_without_layout(new, title): title for title in reversed(arrived)}
    same = {title: other for title in gone if (other := by_text.pop(_without_layout(old, title), None)) is not None}
    if len(same) == len(gone):
        return same
    taken = set(same.values())
    others = [title for title in arrived if title not in taken]
    return same | _renamed_and_extended(old, new, [title for title in gone if title not in same], others)


def _without_layout(definitions: Definitions, title: str) -> str:
    return "".join(definitions.bodies[title][0]).translate(_LAYOUT)


def _renamed_and_extended(old: Definitions, new: Definitions, gone: list[str], arrived: list[str]) -> dict[str, str]:
    by_line: dict[str, dict[str, Body]] = defaultdict(dict)
    for title in arrived:
        for line in new.bodies[title][0]:
            by_line[line][title] = new.bodies[title][0]
    renamed = {}
    for title in gone:
        body = old.bodies[title][0]
        candidates = min((by_line[line] for line in body), key=len, default={})
        for other, lines in islice(candidates.items(), _CANDIDATES):
            if set(body) <= set(lines):
                renamed[title] = other
                for line in lines:
                    by_line[line].pop(other, None)
                break
    return renamed


def without_parameters(name: str) -> str:
    """The same for every case of one test function: pytest's `[1-2]` and Go's `/case` are cut off."""
    if "/" in name and (go_test := re.match(r"(.*::(?:Test|Fuzz)\w*)/", name)):
        return go_test[1]
    if "[" not in name:
        return name
    group, separator, own = name.partition("::")
    return group + separator + re.sub(r"(?<=\w)\[.*\]$", "", own, flags=re.DOTALL)


def short_name(name: str) -> str:
    return without_parameters(name).rpartition("::")[2].rpartition(" > ")[2]


def _tests(lines: list[str]) -> Iterator[tuple[str, Body]]:
    decorators: list[str] = []
    is_marked, index = False, 0
    while index < len(lines):
        line = lines[index]
        start = line[:_LONGEST_HEAD]
        is_marked = is_marked or bool(_MARK.match(start))
        head = _NAMED.match(start) or (_MARKED.match(start) if is_marked else None)
        if head:
            title = head["name"] or head["title"]
            end = _end_of_block(lines, index)
            own = _DOCSTRING.sub(r"\1", "\n".join([line.replace(title, "", 1), *lines[index + 1 : end]]))
            yield title.replace("\\", "").strip(), _body([*decorators, *own.split("\n")])
            decorators, is_marked, index = [], False, end
        elif line.lstrip().startswith(_DECORATOR):
            end = _end_of_block(lines, index)
            decorators, index = [*decorators, *lines[index:end]], end
        else:
            decorators, index = [], index + 1


def _body(block: list[str]) -> Body:
    return tuple(code for code in map(str.strip, block) if code and not _COMMENT.match(code))


def _end_of_block(lines: list[str], head: int) -> int:
    """A block goes on while lines are indented further, or close a bracket at the head's own depth."""
    depth = _indentation(lines[head])
    for index in range(head + 1, len(lines)):
        line = lines[index]
        closes = _indentation(line) == depth and line.lstrip().startswith((")", "]", "}", "{"))
        if line.strip() and _indentation(line) <= depth and not closes:
            return index
    return len(lines)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
