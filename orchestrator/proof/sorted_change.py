"""A change's files, sorted by what a proof does with them. Blocking."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.core.file_kinds import of_kind
from orchestrator.git.repository import Git
from orchestrator.proof.hunks import code_of

# Where the tests start in a file of Rust, Zig, D, Erlang, Python, or JavaScript under Vitest.
_INLINE_TESTS = re.compile(
    rb'^\s*(#\[cfg\(test\)\]|#\[(\w+::)?test\]|test "|unittest\s*\{|-ifdef\(TEST\)|def test_'
    rb"|if \(import\.meta\.vitest)",
    re.MULTILINE,
)
_DOCTEST = re.compile(rb"^\s*(?:>>> |iex> ).*|^\s*//[/!] .*assert.*", re.MULTILINE)


@dataclass(frozen=True)
class SortedChange:
    """Prose is in none of these, and neither is a source file in which only comments changed."""

    tests: tuple[str, ...]
    source: tuple[str, ...]
    manifests: tuple[str, ...]
    with_tests: tuple[str, ...]
    """The source files in which tests changed too."""


def sort_change(git: Git, base: str, commit: str, test_patterns: Sequence[str]) -> SortedChange:
    changed = git.changed(base, commit)
    source, with_tests = [], []
    for path in of_kind("source", changed, test_patterns):
        old, new = git.read(base, path), git.read(commit, path)
        if old is None or new is None or old == new or code_of(path, old) != code_of(path, new):
            source.append(path)
            if _inline_tests(new or b"") != _inline_tests(old or b""):
                with_tests.append(path)
    tests, manifests = of_kind("test", changed, test_patterns), of_kind("manifest", changed, test_patterns)
    return SortedChange(tuple(tests), tuple(source), tuple(manifests), tuple(with_tests))


def _inline_tests(content: bytes) -> list[bytes]:
    start = _INLINE_TESTS.search(content)
    return [*_DOCTEST.findall(content), content[start.start() :].strip() if start else b""]
