"""Splits a shell script into its simple commands. It reads what CI scripts usually hold, and is no shell."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

_TOKEN = re.compile(
    r"""\#[^\n]*|&&|\|\||[;|\n()]|\d?>&\d|&?\d?>>?[ ]*[^\s;|&]+|&"""
    r"""|(?:\$\{\{.*?\}\}|\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`|"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;|&()>])+"""
)
_HERE_DOCUMENT = re.compile(r"""<<-? *['"]?(\w+)['"]?([^\n]*)\n.*?\n\s*\1\b""", re.S)
_SEPARATORS = ("&&", "||", ";", "|", "&", "\n", "(", ")")
IN_CONDITION = "a shell condition or loop decides whether it runs"
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.S)


class Container(NamedTuple):
    name: str
    image: str
    port: int
    user: str
    database: str


@dataclass(frozen=True)
class ShellCommand:
    """One simple command, and what is known of where it runs."""

    words: tuple[str, ...] = ()
    """As they were written, with their quotes."""
    folder: str = "."
    env: tuple[str, ...] = ()
    """Assignments, such as `TZ=UTC`."""
    source: tuple[str, ...] = ()
    """Where it was found, from the outside in: a workflow and its job."""
    label: str = ""
    """The name of the nearest package script, make target or hook that holds it."""
    script: str = ""
    """The package script that runs this command and no other."""
    in_package: bool = False
    """Whether it finds its program in `node_modules`."""
    own_packages: tuple[str, ...] = ()
    """What to install for it, apart from the project's dependencies, as pre-commit and `uvx` do."""
    paths: tuple[str, ...] = ()
    """The tracked files and folders that it is given."""
    parts: tuple["ShellCommand", ...] = ()
    """What it runs in turn, if that cannot be taken apart."""
    containers: tuple[Container, ...] = ()
    """The services that CI gives it."""
    obstacle: str = ""
    """Why it cannot be a gate."""

    @property
    def program(self) -> str:
        return posixpath.basename(unquoted(self.words[0]))

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def running(self, *words: str) -> "ShellCommand":
        return replace(self, words=words)

    def blocked(self, obstacle: str) -> "ShellCommand":
        return replace(self, obstacle=self.obstacle or obstacle)

    def inside(self, folder: str) -> "ShellCommand":
        return replace(self, folder=posixpath.normpath(posixpath.join(self.folder, unquoted(folder))))


def commands(script: str, context: ShellCommand) -> Iterator[ShellCommand]:
    """The commands whose failure fails the script. Each inherits from `context`."""
    depth, outer, is_condition = 0, [], False
    variables: dict[str, str] = {}
    for before, written, after in _split(script):
        words = [word for item in written for word in _expanded(item, variables)] or [":"]
        if before == "(":
            outer.append(context)
        opens = words[0] in ("if", "for", "while", "until", "case")
        depth += opens - (words[0] in ("fi", "done", "esac"))
        is_condition = opens or words[0] == "elif" or (is_condition and before in ("&&", "||", "|"))
        while words and words[0] in ("then", "else", "do", "fi", "done", "esac", "{", "}", "export", "env", "exec"):
            words = words[1:]
        assigned = []
        while words and ASSIGNMENT.fullmatch(words[0]):
            assigned.append(words.pop(0))
        command = replace(context, words=tuple(words), env=(*context.env, *assigned))
        if not words:
            for name, _, value in (assignment.partition("=") for assignment in assigned):
                # What is set only under a condition is taken to stay as it was.
                variables[name] = variables.get(name, "") if depth else unquoted(value)
            if "export" in written and not depth:
                context = replace(context, env=(*context.env, *(item for item in assigned if _is_plain(item))))
        elif words[0] in ("cd", "pushd") and len(words) > 1:
            context = context.inside(words[1])
        elif not (is_condition or before in ("|", "||") or after in ("&", "|| true")):
            yield command.blocked(IN_CONDITION) if depth > 0 else command
        if after == ")" and outer:
            context = outer.pop()


def _expanded(word: str, variables: Mapping[str, str]) -> list[str]:
    """A word with the script's own variables filled in. A script is taken to have been given no arguments."""
    if re.fullmatch(r'"?\$([@*]|\{[@*]\})"?', word):
        return []
    filled = word if word.startswith("'") else substituted(word, variables)
    return filled.split() if filled != word and '"' not in word and not ASSIGNMENT.fullmatch(word) else [filled]


def _is_plain(assignment: str) -> bool:
    return "$" not in assignment.replace("$PWD", "")


def is_plain_chain(script: str) -> bool:
    """Whether it is nothing but commands joined by `&&`."""
    return all(after in ("&&", "\n") for _, _, after in _split(script)) and ">" not in script


def _split(script: str) -> Iterator[tuple[str, list[str], str]]:
    """Each command's words, between the separators before and after it."""
    script = _HERE_DOCUMENT.sub(r"\2", script.replace("\\\n", " "))
    tokens = [token for token in _TOKEN.findall(script) if not re.match(r"#|&?\d?>", token)]
    before = "\n"
    words: list[str] = []
    for place, token in enumerate([*tokens, "\n"]):
        if token not in _SEPARATORS:
            words.append(token)
            continue
        forgiven = token == "||" and tokens[place + 1 : place + 2] in (["true"], [":"], ["echo"])
        if words:
            yield before, words, "|| true" if forgiven else token
        before, words = token, []


def unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def substituted(text: str, variables: Mapping[str, str]) -> str:
    """With `$NAME` and `${NAME}` filled in, where they are known."""
    return re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda found: variables.get(found[1] or found[2], found[0]), text)


def values(words: Sequence[str], *options: str) -> list[str]:
    """What these options are given, as `--name value` or `--name=value`."""
    found = [unquoted(words[place + 1]) for place, word in enumerate(words[:-1]) if word in options]
    return found + [unquoted(word.partition("=")[2]) for word in words if "=" in word and word.split("=")[0] in options]


def split_options(words: Sequence[str], valued: Collection[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The leading options, of which `valued` take a value, and the rest."""
    place = 0
    while place < len(words) and words[place].startswith("-"):
        place += 2 if words[place] in valued else 1
    return tuple(words[:place]), tuple(words[place:])
