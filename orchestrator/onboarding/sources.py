"""The repository's files, parsed. A file that is absent reads as empty."""

import configparser
import json
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from orchestrator.core.errors import UsageError


def text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError as error:
        raise _unreadable(path, error) from None


def document(path: Path) -> dict[str, Any]:
    """A JSON, TOML or YAML file. YAML's values are all text, so that `on` and `3.10` stay as they were written."""
    parsers: dict[str, Callable[[str], Any]] = {".json": json.loads, ".toml": tomllib.loads}
    parse = parsers.get(path.suffix, partial(yaml.load, Loader=yaml.BaseLoader))
    content = text(path)
    try:
        return mapping(parse(content)) if content.strip() else {}
    except (ValueError, yaml.YAMLError) as error:
        raise _unreadable(path, error) from None


def ini(content: str, path: Path) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(content, path.name)
    except configparser.Error as error:
        raise _unreadable(path, error) from None
    return {name: dict(parser[name]) for name in parser.sections()}


def mapping(value: object, *keys: str) -> dict[str, Any]:
    """The table at these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    """A setting that takes one value or several, as a list."""
    if isinstance(value, list | dict):
        return list(value)
    return [value] if value else []


def _unreadable(path: Path, error: Exception) -> UsageError:
    return UsageError(f"cannot read {path}: {error}", "Mend it, then run the command again.")
