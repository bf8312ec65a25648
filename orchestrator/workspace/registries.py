"""The registries of a repository's package managers, so that a leaf can add a package that the base has not."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from orchestrator.core.tooling.hosts import endpoints_in


class _Ecosystem(NamedTuple):
    manifest: str
    """A pattern for the names of the files that show it."""
    question: str
    """A shell command that prints the URLs which its settings name."""
    public: tuple[str, ...]
    """Where it goes by default, which no setting shows."""


_ECOSYSTEMS = (
    _Ecosystem(
        r"pyproject\.toml|setup\.(py|cfg)|Pipfile|requirements.*\.(txt|in)",
        r"python3 -m pip config list | grep -E 'index-url|find-links';"
        r" grep -shE '^ *(url|(extra-)?index-url) *=' uv.toml pyproject.toml Pipfile ~/.config/uv/uv.toml"
        r" /etc/uv/uv.toml; grep -shE '^(-i|--(extra-)?index-url)' requirements*.txt",
        ("pypi.org", "files.pythonhosted.org"),
    ),
    _Ecosystem(
        r"package\.json",
        r"npm config list | grep -E '^(@\S+:)?registry'; grep -shiE '^ *(npm)?registry' .yarnrc .yarnrc.yml",
        ("registry.npmjs.org", "registry.yarnpkg.com"),
    ),
    _Ecosystem(
        r"Cargo\.toml",
        r"grep -shE '^ *(registry|index) *=' .cargo/config* ${CARGO_HOME:-~/.cargo}/config*",
        ("index.crates.io", "static.crates.io"),
    ),
    _Ecosystem(r"go\.mod", "go env GOPROXY", ("proxy.golang.org", "sum.golang.org")),
    _Ecosystem(
        r"pom\.xml|.*\.gradle(\.kts)?",
        "grep -sh '<url>' ~/.m2/settings.xml .mvn/settings.xml",
        ("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"),
    ),
    _Ecosystem(r"Gemfile", "grep -sh '^source' Gemfile", ("rubygems.org", "index.rubygems.org")),
)
_MIRROR_VARIABLE = re.compile(
    r"(PIP|UV)_((EXTRA_|DEFAULT_)?INDEX(_URL)?|FIND_LINKS)|(P?NPM_CONFIG|YARN|BUN_CONFIG|COREPACK_NPM)_REGISTRY"
    r"|YARN_NPM_REGISTRY_SERVER|CARGO_REGISTRIES_\w+_INDEX|GOPROXY|GOSUMDB",
    re.I,
)


def public_registries(files: Collection[str]) -> set[str]:
    return {f"{host}:443" for ecosystem in _ecosystems(files) for host in ecosystem.public}


def registry_question(files: Collection[str]) -> str:
    """A shell command that prints the URLs of the registries which these files' package managers are set to use."""
    return "; ".join(f"({ecosystem.question}) 2>/dev/null" for ecosystem in _ecosystems(files))


def mirrors_in(env: Mapping[str, str]) -> set[str]:
    return endpoints_in(" ".join(value for name, value in env.items() if _MIRROR_VARIABLE.fullmatch(name)))


def _ecosystems(files: Collection[str]) -> list[_Ecosystem]:
    names = {path.rpartition("/")[2] for path in files}
    return [ecosystem for ecosystem in _ECOSYSTEMS if any(map(re.compile(ecosystem.manifest).fullmatch, names))]
