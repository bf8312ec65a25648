"""A change's files, sorted by what they hold, and the mixes of old and new that follow. Blocking.

A name alone never makes a file a test, and no kind is left out of the runs: what is no test counts as source there.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePosixPath
from typing import Literal

from orchestrator.core.paths.file_kinds import kind_of
from orchestrator.git.repository import Git
from orchestrator.proof.definitions import Definitions, definitions_in
from orchestrator.proof.hunks import code_of
from orchestrator.proof.runner import RunnerChange
from orchestrator.proof.shared_files import has_python_code, tests_inside, with_tests_of

_Role = Literal["test", "fixture", "shared", "manifest", "other"]

_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|sh|c|cc|cpp|h|swift|exs?|scala|zig)$")
_ONLY_FOR_TESTS = re.compile(
    r"(^|/)(testdata|test[-_](data|utils|helpers|support)|__(tests|snapshots|mocks|fixtures)__|src/test)/"
    r"|(^|/)conftest\.py$|_test\.go$|\.(test|spec|cy)\.[cm]?[jt]sx?$|\.(snap|golden|ambr|bats|feature)$"
)
_CHECKS = re.compile(rb"assert|expect|^\s*(test|\[) ", re.MULTILINE)


@dataclass(frozen=True)
class Mix:
    """One commit's tree, with some files of the other."""

    start: str
    other: str
    taken: tuple[str, ...]
    spliced: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class SortedChange:
    base: str
    commit: str
    runner: RunnerChange
    tests: tuple[str, ...]
    """The files that hold tests and no code."""
    fixtures: tuple[str, ...]
    """What else belongs to the tests: helpers, data and snapshots."""
    altered_fixtures: tuple[str, ...]
    """Those of them that the base has too."""
    source: tuple[str, ...]
    """Not prose, nor a file in which only comments or tests changed."""
    manifests: tuple[str, ...]
    changed: tuple[str, ...]
    new_code_old_tests: dict[str, bytes]
    old_code_new_tests: dict[str, bytes]
    old_tests: Definitions
    """Of the changed files, as the base has them."""
    new_tests: Definitions
    only_moved: frozenset[str] = frozenset()
    """Old and new paths, if the base's tests change only their place. They may have followed their code."""

    @property
    def changes_tests(self) -> bool:
        return bool(self.tests or self.fixtures or self.new_code_old_tests or self.old_code_new_tests)

    @property
    def changes_more_than_tests(self) -> bool:
        return bool(self.source or set(self.changed) - {*self.tests, *self.fixtures, *self.runner.put_back})

    @property
    def changes_test_data(self) -> bool:
        return any(not _CODE.search(path) for path in self.fixtures)

    def the_bases_way(self) -> Mix:
        """The whole change, under the base's runner."""
        return Mix(self.commit, self.base, self.runner.put_back, self.runner.spliced)

    def old_tests_on_new_source(self, *, where_they_went: bool = False) -> Mix:
        stay = self.only_moved if where_they_went else ()
        own = (path for path in (*self.tests, *self.fixtures) if path not in stay)
        taken = (*own, *self.runner.put_back)
        return Mix(self.commit, self.base, taken, self.runner.spliced | self.new_code_old_tests)

    def new_tests_on_old_source(self, *, new_dependencies: bool = False) -> Mix:
        if not new_dependencies:
            return Mix(self.base, self.commit, (*self.tests, *self.fixtures), self.old_code_new_tests)
        taken = (*self.tests, *self.fixtures, *self.manifests)
        return Mix(self.base, self.commit, taken, self.runner.spliced | self.old_code_new_tests)


def sort_change(
    git: Git, base: str, commit: str, runner: RunnerChange, patterns: Sequence[str], ran: Collection[str]
) -> SortedChange:
    """`patterns` is `[proof] tests`, and `ran` has the names in the reports that are at hand."""
    changed, sorter = git.changed(base, commit), _Sorter(git, base, commit, patterns, ran)
    by_role: dict[_Role, list[str]] = defaultdict(list)
    source, old_texts, new_texts, old_form, new_form = [], [], [], {}, {}
    for path in (path for path in changed if path not in runner.put_back):
        old, new = git.read(base, path), git.read(commit, path)
        role = sorter.role_of(path, old, new)
        by_role[role].append(path)
        if role in ("test", "fixture", "shared"):
            old_texts.append(old or b"")
            new_texts.append(new or b"")
        if role == "shared" and old is not None and new is not None:
            old_form[path], new_form[path] = with_tests_of(path, new, old), with_tests_of(path, old, new)
            if tests_inside(path, old) == tests_inside(path, new):
                del old_form[path], new_form[path]
            elif code_of(path, with_tests_of(path, old, b"")) == code_of(path, with_tests_of(path, new, b"")):
                continue
        if role in ("shared", "other") and kind_of(path) != "prose" and _differs_in_code(path, old, new):
            source.append(path)
    old_tests, new_tests = definitions_in(old_texts), definitions_in(new_texts)
    beside_code = definitions_in(git.read(commit, path) or b"" for path in by_role["shared"])
    for path in list(old_form):
        if _have_moved_out(git.read(base, path) or b"", git.read(commit, path) or b"", beside_code):
            del old_form[path]
    return SortedChange(
        base,
        commit,
        runner,
        tests=tuple(by_role["test"]),
        fixtures=tuple(by_role["fixture"]),
        altered_fixtures=tuple(path for path in by_role["fixture"] if path in git.entries(base)),
        source=tuple(source),
        manifests=tuple(by_role["manifest"]),
        changed=tuple(changed),
        new_code_old_tests=old_form,
        old_code_new_tests=new_form,
        old_tests=old_tests,
        new_tests=new_tests,
        only_moved=_only_moved(git, base, commit, [*by_role["test"], *by_role["fixture"]]),
    )


def is_code(path: str) -> bool:
    """Whether, by its name, it is of a product's own program text."""
    return bool(_CODE.search(path)) and kind_of(path) == "source"


def _only_moved(git: Git, base: str, commit: str, paths: Sequence[str]) -> frozenset[str]:
    before, after = git.entries(base), git.entries(commit)
    left = {path: before[path] for path in paths if path in before}
    contents = set(left.values())
    arrived = {path: after[path] for path in paths if path not in before and after[path] in contents}
    if any(path in after for path in left) or contents != set(arrived.values()):
        return frozenset()
    return frozenset([*left, *arrived])


def _differs_in_code(path: str, old: bytes | None, new: bytes | None) -> bool:
    return old is None or new is None or old == new or code_of(path, old) != code_of(path, new)


def _have_moved_out(old: bytes, new: bytes, new_tests: Definitions) -> bool:
    """Tests that went unchanged to another file, with their code, would not build where they were."""
    before = definitions_in([old]).bodies
    if not before or before.keys() <= definitions_in([new]).bodies.keys():
        return False
    return all(body in new_tests.bodies.get(title, ()) for title, bodies in before.items() for body in bodies)


class _Sorter:
    def __init__(self, git: Git, base: str, commit: str, patterns: Sequence[str], ran: Collection[str]) -> None:
        self._patterns, self._ran = patterns, ran
        self._files = {*git.entries(base), *git.entries(commit)}
        self._modules = cache(lambda: _modules_in(ran))
        self._folders_with_tests = cache(lambda: _folders_above(filter(is_named_as_test, self._files)))
        self._packages = cache(lambda: {posixpath.dirname(path) for path in self._files if kind_of(path) == "manifest"})

    def role_of(self, path: str, old: bytes | None, new: bytes | None) -> _Role:
        """By what the file holds on the base, if it is there: a change cannot make its source count as a test."""
        content = (new or b"") if old is None else old
        defined, kind = definitions_in([content]), kind_of(path, self._patterns)
        is_named = kind == "test"
        if is_named and self._patterns:
            return "test" if defined.bodies or not _is_fixture(path) else "fixture"
        if self._is_shared(path, content, new or b"", is_named=is_named):
            return "shared"
        if defined.bodies and (is_named or self._ran_from(path, defined)):
            return "test"
        if is_named and (self._belongs_to_tests(path) or (is_named_as_test(path) and _CHECKS.search(content))):
            return "fixture" if _is_fixture(path) else "test"
        if kind == "prose" and b">>> " in content and any(name.endswith(f":{_name(path)}") for name in self._ran):
            return "test"
        return "manifest" if kind == "manifest" else "other"

    def _is_shared(self, path: str, content: bytes, new: bytes, *, is_named: bool) -> bool:
        if not (tests_inside(path, content) or tests_inside(path, new)):
            return False
        if path.endswith(".py"):
            has_doctests = b">>> " in content + new
            return not is_named and _module(path) in self._modules() and (has_doctests or has_python_code(content))
        return not (is_named and (self._belongs_to_tests(path) or is_named_as_test(path)))

    def _ran_from(self, path: str, defined: Definitions) -> bool:
        if path.endswith(".py"):
            return _module(path) in self._modules()
        return bool(_CODE.search(path)) and any(map(defined.title_of, self._ran))

    def _belongs_to_tests(self, path: str) -> bool:
        """A folder that is merely called `specs` or `fixtures` may be part of the product."""
        if _ONLY_FOR_TESTS.search(path):
            return True
        for folder in PurePosixPath(path).parents[:-1]:
            if kind_of(f"{folder.name}/x") != "test":
                continue
            is_at_top = posixpath.dirname(folder) in {"", *self._packages()}
            has_tests = str(folder) in self._folders_with_tests()
            is_data = not _CODE.search(path)
            if is_at_top and (has_tests or folder.name in ("test", "tests", "t")):
                return True
            if has_tests and (is_data or folder.name == "tests"):
                return True
            if is_data and folder.name in ("fixtures", "snapshots"):
                return True
        return False


def is_named_as_test(path: str) -> bool:
    name = _name(path)
    return kind_of(name) == "test" and name != "conftest.py" and not name.endswith((".snap", ".golden", ".ambr"))


def _is_fixture(path: str) -> bool:
    """As against a test in a form that is not known here."""
    return not is_named_as_test(path) and "." in _name(path)


def _folders_above(paths: Iterable[str]) -> set[str]:
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents}


def _modules_in(names: Collection[str]) -> set[str]:
    """pytest names a test by its module, and perhaps a class."""
    return {part for group in {name.partition("::")[0] for name in names} for part in group.split(".")[-2:]}


def _module(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem


def _name(path: str) -> str:
    return posixpath.basename(path)
