"""Reads TOML as a typed value. Each mistake is a `ValueError` that names the key, the cause and the way out."""

import json
import math
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

T = TypeVar("T")
_POSITION = re.compile(r" \(at (?:line (\d+), column (\d+)|end of document)\)")
_TOML_FORM = 'Write `key = "text"`, `key = 3`, `key = true` or `key = ["a", "b"]`, with each key and table once'


def parse(text: str, kind: type[T]) -> T:
    """`"#12"` for 12 and one value for a list read as meant."""
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(_syntax_mistake(text, str(error))) from None
    root = inspect.type_info(kind)
    return msgspec.convert(_Walk(root).tidy(data, root, ""), kind)


def _syntax_mistake(text: str, said: str) -> str:
    """It quotes the line's key and never its value, which may be a secret."""
    position = _POSITION.search(said)
    if not position or not position[1]:
        return f"not valid TOML: {said}. Look for a value that is missing, or a quote or bracket that is not closed"
    line = text.split("\n")[int(position[1]) - 1]
    place = f"line {position[1]}"
    if key := re.match(r"\s*(\[[\w.-]+\]|[\w.-]+(?=\W*=))", line):
        place += f", at `{key[1]}`,"
    character = line[int(position[2]) - 1 :][:1]
    if not character.isascii():
        name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
        return f"{place} has the character {name} in column {position[2]}. Delete it, or type a plain space or quote"
    way_out = _TOML_FORM
    if "\\" in line[: int(position[2])]:
        way_out = "Put text that has a backslash in 'single quotes'"
    return f"{place} is not valid TOML: {said[: position.start()]}, in column {position[2]}. {way_out}"


class _Walk:
    """Walks a value beside its type, so that an error names the whole path of its key."""

    def __init__(self, root: inspect.Type) -> None:
        self._root = root

    def tidy(self, value: Any, kind: inspect.Type, path: str) -> Any:
        if isinstance(value, str) and _is_issue_number(kind) and re.fullmatch(r"\s*#?\d+\s*", value):
            value = int(value.strip().lstrip("#"))
        option = next((option for option in _options(kind) if _fits(value, option)), None)
        match option:
            case None:
                raise ValueError(f"`{path}` must be {_wanted(kind)}, not {_shown(value)}{_advice(value, kind)}")
            case inspect.StructType():
                return self._table(value, option, path)
            case inspect.DictType():
                return {
                    self._name(key, option.key_type, path): self.tidy(item, option.value_type, _joined(path, key))
                    for key, item in value.items()
                }
            case inspect.VarTupleType():
                items = value if isinstance(value, list) else [value]
                return [self.tidy(item, option.item_type, path) for item in items]
        return value

    def _name(self, key: str, kind: inspect.Type, path: str) -> Any:
        try:
            return self.tidy(key, kind, path)
        except ValueError:
            raise ValueError(
                f"the name in `{_joined(path, key)}` must be {_wanted(kind)}{_advice(key, kind)}"
            ) from None

    def _table(self, value: dict[str, Any], kind: inspect.StructType, path: str) -> dict[str, Any]:
        fields = {field.name: field.type for field in kind.fields}
        for key in value:
            if key not in fields:
                raise ValueError(f"unknown key `{_joined(path, key)}`; {self._meant(key, list(fields))}")
        for field in kind.fields:
            if field.required and field.name not in value:
                raise ValueError(f"`{_joined(path, field.name)}` is missing. Set it to {_wanted(field.type)}")
        table = {key: self.tidy(item, fields[key], _joined(path, key)) for key, item in value.items()}
        if path:
            try:
                msgspec.convert(table, kind.cls)
            except msgspec.ValidationError as error:
                raise ValueError(f"in `[{path}]`, {error}") from None
        return table

    def _meant(self, key: str, known: list[str]) -> str:
        nearest = f"the nearest known is `{_nearest(key, known)}`"
        homes = [f"under `[{path}]`" if path else "above the first table" for path in _homes(key, self._root, "")]
        return f"{nearest}, and `{key}` belongs {' or '.join(homes)}" if homes else nearest


def _homes(key: str, kind: inspect.Type, path: str) -> Iterator[str]:
    """The tables that do have such a key."""
    for option in _options(kind):
        if isinstance(option, inspect.DictType):
            yield from _homes(key, option.value_type, f"{path}.NAME")
        elif isinstance(option, inspect.StructType):
            for field in option.fields:
                if field.name == key:
                    yield path
                yield from _homes(key, field.type, _joined(path, field.name))


def _options(kind: inspect.Type) -> list[inspect.Type]:
    match kind:
        case inspect.Metadata():
            return _options(kind.type)
        case inspect.UnionType():
            return [option for each in kind.types for option in _options(each)]
        case inspect.NoneType():
            return []
    return [kind]


def _is_issue_number(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.UnionType):
        return any(map(_is_issue_number, kind.types))
    return isinstance(kind, inspect.Metadata) and isinstance(kind.type, inspect.IntType)


def _fits(value: Any, kind: inspect.Type) -> bool:
    """For a table or a list, its entries aside."""
    match kind:
        case inspect.StructType():
            return isinstance(value, dict)
        case inspect.DictType():
            return isinstance(value, dict) and len(value) >= (kind.min_length or 0)
        case inspect.VarTupleType():
            return value != [] or not kind.min_length
        case inspect.LiteralType():
            return value in kind.values
        case inspect.BoolType():
            return isinstance(value, bool)
        case inspect.StrType():
            return isinstance(value, str) and bool(re.search(kind.pattern or "", value))
        case inspect.IntType():
            return type(value) is int and _is_in_range(value, kind)
        case inspect.FloatType():
            return type(value) in (int, float) and abs(value) < math.inf and _is_in_range(value, kind)
    return True


def _is_in_range(value: float, kind: inspect.IntType | inspect.FloatType) -> bool:
    is_too_low = (kind.ge is not None and value < kind.ge) or (kind.gt is not None and value <= kind.gt)
    return not is_too_low and (kind.le is None or value <= kind.le)


def _wanted(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata():
            schema = kind.extra_json_schema or {}
            return str(schema.get("description") or _wanted(kind.type))
        case inspect.UnionType():
            return ", or ".join(_wanted(each) for each in kind.types if _options(each))
        case inspect.StructType():
            return f"a table, whose keys may be {', '.join(field.name for field in kind.fields)}"
        case inspect.DictType():
            return "a table with at least one key" if kind.min_length else "a table"
        case inspect.VarTupleType():
            return "a list with at least one entry"
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, kind.values))}"
        case inspect.BoolType():
            return "true or false"
        case inspect.IntType():
            return f"a whole number{_range(kind)}"
        case inspect.FloatType():
            return f"a finite number{_range(kind)}"
    return "text in quotes"


def _range(kind: inspect.IntType | inspect.FloatType) -> str:
    bounds = {"above": kind.gt, "of at least": kind.ge, "of at most": kind.le}
    return " and".join(f" {words} {bound}" for words, bound in bounds.items() if bound is not None)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "a table" if value else "an empty table"
    if isinstance(value, list):
        return "a list" if value else "an empty list"
    if isinstance(value, str | bool):
        return json.dumps(value)
    return str(value)


def _advice(value: Any, kind: inspect.Type) -> str:
    for option in _options(kind):
        if isinstance(option, inspect.LiteralType):
            return f"; the nearest known is `{_nearest(str(value), list(map(str, option.values)))}`"
    if isinstance(value, str) and re.fullmatch(r"true|false|[\d.]+", value) and "text" not in _wanted(kind):
        return ". Write it without quotes"
    return ""


def _nearest(word: str, known: list[str]) -> str:
    import difflib

    return difflib.get_close_matches(word, known, 1, 0)[0]


def _joined(path: str, key: str) -> str:
    """A key that needs quotes gets them, which also shows a character that cannot be seen."""
    name = key if re.fullmatch(r"[\w-]+", key) else json.dumps(key)
    return f"{path}.{name}" if path else name
