"""The checking tools that we know: what each checks, how it writes a JUnit report, and how it formats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.onboarding.shell import ShellCommand, unquoted, values


@dataclass(frozen=True)
class CheckingTool:
    name: str
    """Its program, with the subcommand if that decides what it does."""
    stack: str
    kind: str
    """The name of its gate."""

    @property
    def program(self) -> str:
        return self.name.split()[0]


# This reports nothing that it cannot mend, so it is a formatter and does not stand for `ruff check`.
_RUFF_FIXER = "ruff check --fix-only"
_KNOWN = {
    "python": {
        "test": "pytest, unittest",
        "lint": "ruff check, flake8, pylint, pyflakes, pycodestyle, pydocstyle, bandit, codespell, lint-imports, "
        "deptry, vulture, yamllint",
        "types": "mypy, pyright, basedpyright, ty check, pyrefly check",
        "format": f"ruff format, {_RUFF_FIXER}, black, isort",
    },
    "node": {
        "test": "vitest, jest, mocha, ava, tap, tape, uvu, borp, jasmine, node --test, bun test",
        "lint": "eslint, xo, standard, oxlint, stylelint, biome check, biome ci, biome lint, knip, publint",
        "types": "tsc, vue-tsc, tsgo, tsd, tstyche, svelte-check",
        "format": "prettier, oxfmt, biome format",
    },
    "go": {"test": "go test, gotestsum", "vet": "go vet", "build": "go build"},
    "rust": {"test": "cargo test", "lint": "cargo clippy", "format": "cargo fmt", "build": "cargo build, cargo check"},
}
_TOOLS = [
    CheckingTool(name, stack, kind)
    for stack, kinds in _KNOWN.items()
    for kind, names in kinds.items()
    for name in names.split(", ")
]
_MEASURING = ("c8", "nyc")
_IDLE = re.compile(r"echo|printf|true|:|exit|ls|cat|pwd|sleep|rm|rimraf|shx|del(-cli)?|mkdirp?|cp|mv|ln|touch|chmod")
_CHORES = re.compile(
    rf"{_IDLE.pattern}|set|source|\.|which|command|test|\[\[?|popd|sudo|apt(-get)?|brew|git|tar|unzip|sed|find|curl"
    r"|wget|corepack|rustup|codecov|coveralls|nvm|dirname|basename|realpath|printenv|uname|date"
)
_INSTALLS = re.compile(
    r"(pip3?|pipx|venv|virtualenv|ensurepip)( .*)?|(uv|poetry|pdm|pipenv) (sync|install|pip|venv|python|tool|config|env"
    r"|self|cache|export|show|tree)\b.*|(npm|pnpm|yarn|bun) (ci|i|add|install|clean-install|config|ls|list|store"
    r"|cache)\b.*|yarn( -.*)?|go (mod download|get|install|version|env)\b.*|cargo (fetch|install)\b.*"
    r"|(bundle|composer) install\b.*"
    r"|\S+ (--version|-V+|-v)|python[\d.]* -c .*|node -(p|pe|-print) .*|coverage (xml|html|combine|erase|json|lcov)\b.*"
)
_PUBLISHES = re.compile(
    r"(?<![\w/.])(deploy|publish|upload|semantic-release|release-it|goreleaser|gh-deploy|gh-pages|pkg-pr-new"
    r"|(git|docker) push|gh release|(terraform|kubectl) apply|vercel|netlify|wrangler)(?![\w/.])"
)
_CHECK_NAME = re.compile(r"(?<![a-z])(tests?|lint\w*|check\w*|type\w*|build|verify|validate|ci|unit|spec)(?![a-z])")
_WRITING = (
    *("--fix", "--show-fixes", "--write", "-w", "--apply", "--apply-unsafe", "--unsafe"),
    *("--exit-non-zero-on-fix", "--exit-non-zero-on-format"),
)
_CHECKING = ("--check", "--check-only", "--diff", "--list-different")
_LOGGING_FLAGS = {"go test": "-json", "cargo test": "--no-fail-fast"}
_SHORT_CHECKING = {"prettier": ("-c", "-l"), "isort": ("-c",)}


def tool_of(command: ShellCommand) -> CheckingTool | None:
    words = [command.program, *map(unquoted, command.words[1:])]
    starts = range(1, len(words)) if command.program in _MEASURING else [0]
    for start in starts:
        program = words[start].rpartition("/")[2].removeprefix("_").replace("py.test", "pytest")
        given = set(words[start + 1 :])
        matching = [tool for tool in _TOOLS if tool.program == program and set(tool.name.split()[1:]) <= given]
        if matching and words[start : start + 2] != ["bun", "run"]:
            return max(matching, key=lambda tool: len(tool.name.split()))
    return None


def is_chore(command: ShellCommand) -> bool:
    """Whether it only prepares or reports."""
    return bool(_CHORES.fullmatch(command.program)) or is_install(command) or checks_nothing(command)


def checks_nothing(command: ShellCommand) -> bool:
    if command.parts:
        return all(map(checks_nothing, command.parts))
    return bool(_IDLE.fullmatch(command.program)) or is_install(command)


def is_install(command: ShellCommand) -> bool:
    return bool(_INSTALLS.fullmatch(" ".join([command.program, *command.words[1:]])))


def publishes(command: ShellCommand) -> bool:
    if any(map(publishes, command.parts)):
        return True
    if tool_of(command) or command.program in ("echo", "printf"):
        return False
    is_named_so = not is_chore(command) and re.search(r"deploy|publish|release", command.label)
    return bool(is_named_so or _PUBLISHES.search(command.text))


def is_named_as_check(name: str) -> bool:
    return bool(_CHECK_NAME.search(name.lower())) and not re.search(r"clean|clear|watch|start|setup", name)


def checking(tool: CheckingTool, words: Sequence[str]) -> tuple[str, ...]:
    """The tool's command, made to report what it would have mended. A gate that mends passes on a tree that is red."""
    if tool.kind not in ("lint", "format"):
        watches = tool.name == "vitest" and not {"run", "--run"} & set(words)
        return (*words, "--run") if watches else tuple(words)
    kept = tuple(word for word in words if word not in _WRITING)
    if tool.name == _RUFF_FIXER:
        return kept if "--diff" in kept else (*kept, "--diff")
    checks = {"--check", "--check-only", "--list-different", *_SHORT_CHECKING.get(tool.name, ())}
    if tool.kind == "format" and tool.program != "biome" and not checks & set(kept):
        return (*kept, "--check")
    return kept


def formatting(tool: CheckingTool, words: Sequence[str]) -> tuple[str, ...]:
    """A formatter's command that rewrites the very files that its check looks at."""
    flags = (*_CHECKING, "--df", *_SHORT_CHECKING.get(tool.name, ()))
    kept = [word for word in checking(tool, words) if word not in flags]
    if kept[-1] == "--":
        kept.pop()
    return (*kept, "--write") if tool.program in ("prettier", "biome") else tuple(kept)


def reporting(tool: CheckingTool, words: Sequence[str], report: str) -> tuple[tuple[str, ...], str]:
    """The command that also writes a JUnit report, and that report's path. No path if the runner has no such report."""
    if named := values(words, "--junitxml", "--junit-xml", "--junitfile", "--outputFile.junit"):
        return tuple(words), named[0]
    if tool.name == "node --test" and not values(words, "--test-reporter"):
        # Node takes what follows the first file as more files.
        place = list(words).index("--test") + 1
        shown = ("--test-reporter=spec", "--test-reporter-destination=stdout")
        written = ("--test-reporter=junit", f"--test-reporter-destination={report}")
        return (*words[:place], *shown, *written, *words[place:]), report
    if tool.name == "gotestsum":
        return (words[0], f"--junitfile={report}", *words[1:]), report
    if tool.name in _LOGGING_FLAGS and "--no-run" not in words:
        return _logging(words, _LOGGING_FLAGS[tool.name], report.removesuffix(".xml") + ".log")
    if tool.name == "mocha":
        words = _without(words, "--reporter", "-R")
    flags = {
        "pytest": f"--junitxml={report}",
        "vitest": f"--reporter=default --reporter=junit --outputFile.junit={report}",
        "mocha": f"--reporter=xunit --reporter-option=output={report}",
        "bun test": f"--reporter=junit --reporter-outfile={report}",
    }.get(tool.name)
    return ((*words, *flags.split()), report) if flags else (tuple(words), "")


def _logging(words: Sequence[str], flag: str, log: str) -> tuple[tuple[str, ...], str]:
    """Go and Cargo write no JUnit report, so their output is ours. Cargo words it otherwise if quiet or verbose."""
    kept = [word for word in words if word not in (flag, "-q", "--quiet", "-v", "-vv", "--verbose")]
    place = kept.index("test") + 1
    return (*kept[:place], flag, *kept[place:], f">{log}", "2>&1"), log


def _without(words: Sequence[str], *options: str) -> list[str]:
    """Mocha takes one reporter. Those of a coverage tool in front of it stay."""
    start = next(place for place, word in enumerate(words) if word.endswith("mocha"))
    own = zip(words[start:], words[start + 1 :], strict=False)
    kept = [word for before, word in own if before not in options and word.split("=")[0] not in options]
    return [*words[: start + 1], *kept]
