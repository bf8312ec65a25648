"""Tells tests, source, prose and manifests apart by their paths, in any language. Pure."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from wcmatch import glob

FileKind = Literal["test", "source", "prose", "manifest"]

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|specs?|e2e|testdata|test[-_](data|utils|helpers|support)|fixtures|snapshots|cypress"
    r"|__(tests|snapshots|mocks|fixtures)__|(integration|unit|functional)[-_]?tests?|androidTest|testFixtures"
    r"|[^/]+\.(unit|integration)?tests?)/|^t/",
    re.IGNORECASE,
)
_TEST_NAME = re.compile(
    r"test[_-].*|conftest\.py|tests?\.\w+|.*[._-](tests?|spec|cy)\.\w+|.*[a-z0-9](Tests?|Spec|IT)\.\w+"
    r"|.*\.(snap|golden|ambr|bats|feature)|(jest|vitest)\.setup\.\w+|setupTests\.\w+"
)
_MANIFEST_NAME = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(tox|pytest)\.ini|Pipfile|environment\.ya?ml|MANIFEST\.in"
    r"|.*(requirements|constraints).*\.(txt|in)|package\.json|npm-shrinkwrap\.json|pnpm-workspace\.yaml"
    r"|[tj]sconfig.*\.json|(jest|vitest)\.config\.\w+|deno\.jsonc?|Cargo\.toml|go\.(mod|sum|work)|Gemfile|.*\.gemspec"
    r"|composer\.json|pom\.xml|.*\.gradle(\.kts)?|libs\.versions\.toml|build\.sbt|mix\.exs|pubspec\.yaml"
    r"|Package\.(swift|resolved)|.*\.([cf]sproj|sln|cabal)|CMakeLists\.txt|meson\.build|(GNU)?[Mm]akefile"
    r"|BUILD(\.bazel)?|.*\.(lock|lockb|lockfile)|.*[-.]lock\.(json|ya?ml)|\.git(ignore|attributes|modules)"
)
_MANIFEST_PATH = re.compile(r"(^|/)requirements/[^/]+\.(txt|in)$|^\.(github|gitea|forgejo|circleci)/.*\.ya?ml$")
_PROSE_NAME = re.compile(
    r".*\.(md|mdx|markdown|rst|adoc|asciidoc|org)"
    r"|(readme|licen[cs]e|copying|notice|authors|contributors|contributing|changes|changelog|history|news|todo"
    r"|codeowners)(\.txt)?",
    re.IGNORECASE,
)
_PROSE_PATH = re.compile(
    r"(^|/)(docs?|documentation)/.*\.(txt|html|png|jpe?g|gif|svg|pdf)$|(^|/)(changelog\.d|newsfragments)/"
)
_GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.MATCHBASE


def kind_of(path: str, tests: Sequence[str] = ()) -> FileKind:
    """`tests` is `[proof] tests`, which replaces the usual names. Fixtures and snapshots are tests too."""
    name = path.rpartition("/")[2]
    is_manifest = _MANIFEST_NAME.fullmatch(name) or _MANIFEST_PATH.search(path)
    if tests and _is_named(path, tests):
        return "test"
    if not tests and (_TEST_FOLDER.search(path) or (_TEST_NAME.fullmatch(name) and not is_manifest)):
        return "test"
    if is_manifest:
        return "manifest"
    return "prose" if _PROSE_NAME.fullmatch(name) or _PROSE_PATH.search(path) else "source"


def of_kind(kind: FileKind, paths: Iterable[str], tests: Sequence[str] = ()) -> list[str]:
    return [path for path in paths if kind_of(path, tests) == kind]


def _is_named(path: str, patterns: Sequence[str]) -> bool:
    """A folder's name stands for all that is in it, and a pattern with no slash matches in any folder."""
    names = [pattern.removeprefix("./").strip("/") for pattern in patterns]
    return glob.globmatch(path, [*names, *(f"{name}/**" for name in names)], flags=_GLOB_FLAGS)
