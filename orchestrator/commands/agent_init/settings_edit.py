"""Puts an accepted proposal into the text of the user's settings file. All else stays as it was, comments too."""

import codecs
import re
import tomllib
from collections import Counter
from typing import Any, cast

import msgspec
import tomlkit
from tomlkit.items import Table

from orchestrator.commands.init import given_fields
from orchestrator.core.settings import Settings

_ORDERED = ("gates", "services")
_STRING_OR_COMMENT = re.compile(
    r""" "{3}(?:\\.|.)*?"{3} | '{3}.*?'{3} | "(?:\\.|[^"])*" | '[^']*' | \#[^\n]* """, re.S | re.X
)


def edited(content: bytes, old: Settings, new: Settings) -> bytes:
    """`old` is what `content` says."""
    text = content.decode("utf-8-sig")
    result = text.replace("\r\n", "\n")
    before, after = _found_parts(old), _found_parts(new)
    for name, table in after.items():
        if list(table.items()) != list(before[name].items()):
            result = _with_table(result, name, before[name], table)
    if "\r\n" in text:
        result = result.replace("\n", "\r\n")
    if content.startswith(codecs.BOM_UTF8):
        return result.encode("utf-8-sig")
    return result.encode()


def _found_parts(settings: Settings) -> dict[str, dict[str, Any]]:
    gates = {name: given_fields(settings.gate(name)) for name in settings.gates}
    parts = {
        "workspace": {"setup": settings.workspace.setup, "caches": settings.workspace.caches},
        "gates": {name: gate["run"] if len(gate) == 1 else gate for name, gate in gates.items()},
        "proof": {"gate": settings.proof.gate} if settings.proof.gate else {},
        "services": {name: given_fields(service) for name, service in settings.services.items()},
    }
    return dict(msgspec.to_builtins(parts))


def _with_table(text: str, name: str, before: dict[str, Any], after: dict[str, Any]) -> str:
    """Entries stay in their places, with their comments. If the order is then wrong, the table is written anew."""
    document = tomlkit.parse(text)
    table = document.setdefault(name, tomlkit.table())
    for key, value in after.items():
        if before.get(key) != value:
            table[key] = _inline(value)
    for key in before.keys() - after.keys():
        # A table that is spread over the file is looked up again after each deletion.
        document = tomlkit.parse(tomlkit.dumps(document))
        del cast(Table, document[name])[key]
    result = tomlkit.dumps(document)
    if name not in _ORDERED:
        return result
    is_in_order = list(tomllib.loads(result).get(name, {})) == list(after)
    if is_in_order and all(line in result for line in text.splitlines() if line.lstrip().startswith("#")):
        return result
    return _written_anew(text, name, after)


def _written_anew(text: str, name: str, entries: dict[str, Any]) -> str:
    """At the end of the file, with the comments that it had."""
    document = tomlkit.parse(text)
    del document[name]
    rest = tomlkit.dumps(document)
    comments = _comments(text) - _comments(rest)
    lines = [
        f"{tomlkit.key(key).as_string()} = {tomlkit.item(_inline(value)).as_string()}" for key, value in entries.items()
    ]
    return "\n".join([rest.rstrip("\n"), "", f"[{name}]", *comments.elements(), *lines, ""])


def _comments(text: str) -> Counter[str]:
    return Counter(token for token in _STRING_OR_COMMENT.findall(text) if token.startswith("#"))


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
