"""What tox's environments install and run, from its INI or TOML settings."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import bracex

from orchestrator.onboarding import shell
from orchestrator.onboarding.shell import ShellCommand
from orchestrator.onboarding.sources import document, ini, listed, mapping, text

Environment = dict[str, list[str]]
"""The lines of each setting."""

_INTERPRETER = re.compile(r"py(py)?[\d.]*t?(-.*)?|[\d.]+t?|.*\$.*")
_PLACES = {"toxinidir": ".", "tox_root": ".", "envpython": "python", "env_python": "python", "/": "/"}
_PLACES |= dict.fromkeys(("envtmpdir", "env_tmp_dir", "temp_dir"), ".tox")


def tox_commands(folder: Path, call: ShellCommand) -> Iterator[ShellCommand]:
    chosen = shell.values([*call.words, *call.env], "-e", "TOXENV")
    chosen += [word[2:] for word in call.words if re.fullmatch(r"-e\w.*", word)]
    sections, toml = _settings(folder)
    core = toml or sections.get("tox") or sections.get("tox:tox") or {}
    usual = core.get("env_list") or core.get("envlist") or "py"
    names = _names(",".join(chosen) or ",".join(name for name in listed(usual) if isinstance(name, str)))
    # One interpreter stands for all of them, and one that is called only `py` has the fewest extras.
    interpreters = [name for name in names if _INTERPRETER.fullmatch(name)]
    first = [("py" if "$" in name else name) for name in sorted(interpreters, key=lambda name: "-" in name)[:1]]
    call = replace(call, env=tuple(item for item in call.env if not item.startswith("TOX")))
    for name in first + [name for name in names if name not in interpreters]:
        environment = _from_toml(toml, name) if toml else _from_ini(sections, name)
        yield from _commands(environment, replace(call, source=(*call.source, f"tox -e {name}"), label=name))


def _settings(folder: Path) -> tuple[dict[str, dict[str, str]], dict[str, Any]]:
    toml = document(folder / "tox.toml") or mapping(document(folder / "pyproject.toml"), "tool", "tox")
    if content := text(folder / "tox.ini") or toml.get("legacy_tox_ini"):
        return ini(content, folder / "tox.ini"), {}
    return ({}, toml) if toml else (ini(text(folder / "setup.cfg"), folder / "setup.cfg"), {})


def _names(listing: str) -> list[str]:
    patterns = re.findall(r"(?:\$\{\{.*?\}\}|\{[^}]*\}|[^,\s])+", listing)
    return [name.strip() for item in patterns for name in ([item] if "$" in item else bracex.expand(item))]


def _commands(environment: Environment, context: ShellCommand) -> Iterator[ShellCommand]:
    def lines(*keys: str) -> list[str]:
        return [line for key in keys for line in environment.get(key, [])]

    def names(key: str) -> list[str]:
        return re.findall(r"[\w.-]+", " ".join(lines(key)))

    wanted = [word for line in lines("deps") for word in _requirement(line)]
    wanted += [shlex.quote(f".[{extra}]") for extra in names("extras")]
    wanted += [f"--group={group}" for group in names("dependency_groups")]
    yield context.running("pip", "install", *wanted)
    pairs = [line.partition("=") for line in lines("setenv", "set_env") if "=" in line and "{" not in line]
    env = [f"{name.strip()}={shlex.quote(value.strip())}" for name, _, value in pairs if "COVERAGE" not in name]
    context = replace(context, env=(*context.env, *env)).inside("".join(lines("changedir", "change_dir")) or ".")
    for line in lines("commands"):
        for command in () if line.startswith("-") else shell.commands(line, context):
            yield command.blocked("it uses a value that only tox knows") if "{" in command.text else command


def _requirement(line: str) -> list[str]:
    if option := re.fullmatch(r"(-[rce]) *(.*)", line):
        return [option[1], shlex.quote(option[2])]
    return [] if "{" in line else [shlex.quote(line)]


def _from_ini(sections: dict[str, dict[str, str]], name: str) -> Environment:
    settings = dict(sections.get("testenv", {}))
    for title, section in sections.items():
        if title.startswith("testenv:") and name in _names(title.removeprefix("testenv:")):
            settings |= section

    def referenced(found: re.Match[str]) -> str:
        return sections.get(found[1], {}).get(found[2], "")

    def lines(value: str) -> Iterator[str]:
        value = re.sub(r"\{\[([^\]]+)\](\w+)\}", referenced, value).replace("\\\n", " ")
        for line in value.split("\n"):
            conditional = re.fullmatch(r"([\w!{},.-]+):\s+(.*)", line)
            if not conditional or _has_factors(name, conditional[1]):
                yield _filled(re.sub(r"\s+#.*", "", conditional[2] if conditional else line)).strip()

    return {key: list(filter(None, lines(value))) for key, value in settings.items()}


def _has_factors(name: str, condition: str) -> bool:
    own = name.split("-")
    return any(
        all((factor.lstrip("!") in own) != factor.startswith("!") for factor in choice.split("-"))
        for choice in _names(condition)
    )


def _from_toml(toml: dict[str, Any], name: str) -> Environment:
    settings = mapping(toml, "env_run_base") | mapping(toml, "env", name)

    def words(item: object) -> list[str]:
        if isinstance(item, dict):
            return [word for default in listed(item.get("default")) for word in words(default)]
        filled = _filled(str(item))
        return shlex.split(filled) if "{posargs" in str(item) else [filled] if filled else []

    environment = {key: [word for item in listed(value) for word in words(item)] for key, value in settings.items()}
    environment["set_env"] = [f"{key}={_filled(str(value))}" for key, value in mapping(settings, "set_env").items()]
    commands = [command for command in listed(settings.get("commands")) if isinstance(command, list)]
    environment["commands"] = [shlex.join(word for item in command for word in words(item)) for command in commands]
    return environment


def _filled(line: str) -> str:
    """With tox's substitutions at their defaults."""
    # pytest empties this folder, and has a good one of its own.
    line = re.sub(r"""--basetemp[= ]["']?\{\S+""", "", line)
    line = re.sub(r"\{([\w/]+)\}", lambda found: _PLACES.get(found[1], found[0]), line)
    line = re.sub(r"\{tty:[^{}]*\}", "", line)
    line = re.sub(r"\{env:\w+:([^{}]*)\}", r"\1", line)
    return re.sub(r"\{posargs(?::([^{}]*))?\}", lambda found: found[1] or "", line)
