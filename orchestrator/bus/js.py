"""JavaScript's rules for strings, numbers and JSON, wherever Python's would give other bytes or other answers."""

import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NoReturn, TypeGuard

Json = dict[str, Any]

_SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_SURROGATE = re.compile("[\ud800-\udfff]")
_STEERING = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def trim(text: str) -> str:
    return text.strip(_SPACE)


def given(value: object) -> TypeGuard[str]:
    """Whether the value is a string with something in it."""
    return isinstance(value, str) and bool(trim(value))


def truthy(value: object) -> bool:
    return isinstance(value, list | dict) or bool(value)


def typeof(value: object) -> str:
    return {str: "string", bool: "boolean", int: "number", float: "number"}.get(type(value), "object")


def string(value: object) -> str:
    """`String(value)` for a JSON value."""
    match value:
        case str():
            return value
        case None | bool():
            return json.dumps(value)
        case list():
            return ",".join(_flattened(value))
        case int() | float() if math.isinf(value):
            return json.dumps(value)
        case int() | float():
            digits = Decimal(repr(value)).normalize()
            return format(digits, "f" if -7 < digits.adjusted() < 21 else "e") if value else "0"
    return "[object Object]"


def _flattened(items: list[object]) -> Iterator[str]:
    """Without recursion, since whatever depth was parsed must not raise here."""
    waiting = items[::-1]
    while waiting:
        if isinstance(item := waiting.pop(), list) and item:
            waiting += reversed(item)
        else:
            yield "" if item is None else string(item)


def depth(value: object) -> int:
    """How many lists are wrapped round the first item."""
    levels = 0
    while isinstance(value, list) and value:
        value, levels = value[0], levels + 1
    return levels


def head(text: str, units: int) -> str:
    """The first UTF-16 units of a text, even if that halves a surrogate pair."""
    return text[:units].encode("utf-16-le", "surrogatepass")[: 2 * units].decode("utf-16-le", "surrogatepass")


def _number(text: str) -> float:
    value = float(text)
    return int(string(value)) if value.is_integer() and abs(value) < 1e21 else value


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


_DECODER = json.JSONDecoder(parse_int=_number, parse_float=_number, parse_constant=_refuse)


def parse(text: str) -> Any:
    """`JSON.parse`. Raises ValueError."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def stringify(value: object, indent: int | None = None) -> str:
    """`JSON.stringify`. The result always encodes as UTF-8."""
    separators = (",", ": " if indent else ":")
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent, separators=separators)
    except ValueError:  # 1e999 reads as infinity, which is written as null.
        return stringify(json.loads(json.dumps(value), parse_constant=lambda _: None), indent)
    return text if text.isascii() else _escape(_SURROGATE, text)


def harmless(value: object, indent: int | None = None) -> str:
    """The same JSON, with no raw character that steers a terminal or that some readers take for a line's end."""
    return _escape(_STEERING, stringify(value, indent))


def well_formed(text: str) -> str:
    """`toWellFormed`: the text with U+FFFD for each lone surrogate."""
    return _SURROGATE.sub("\ufffd", text)


def _escape(characters: re.Pattern[str], text: str) -> str:
    """JSON text with these characters as `\\uXXXX`."""
    return characters.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def milliseconds(at: object) -> int | None:
    """An ISO 8601 time since the epoch (UTC if it names no zone), or None for anything else."""
    try:
        moment = datetime.fromisoformat(at if isinstance(at, str) else "")
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
