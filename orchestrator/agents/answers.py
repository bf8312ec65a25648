"""Reads an agent's answer and checks it here, whatever the vendor promised."""

import json
import re
from itertools import islice
from typing import Any

from orchestrator.agents.failures import Failure, Kind
from orchestrator.agents.schemas import without_nulls


def parse(text: str) -> object:
    """The JSON that the text is, or that it ends with: after a line of prose or of a log, or in a code fence."""
    text = text.strip().removesuffix("```").rstrip()
    # An object that starts a line is no part of a larger one, unless that is unindented, and then the rest follows it.
    for start in [0, *[found.start() for found in re.finditer(r"^\{", text, re.M)][-20:]]:
        try:
            return json.loads(text[start:])
        except (ValueError, RecursionError):
            continue
    raise Failure(Kind.INVALID, f"expected one JSON object, got {text[:200]!r}")


def validated(answer: object, schema: dict[str, Any]) -> dict[str, Any]:
    """The answer as plain JSON that any file or database can hold, if it fits the schema, less optional nulls."""
    from jsonschema import Draft202012Validator

    try:
        text = json.dumps(answer, ensure_ascii=False, allow_nan=False).encode(errors="replace")
    except (TypeError, ValueError, RecursionError) as error:
        raise Failure(Kind.INVALID, f"not JSON: {error}") from None
    # JSON Schema takes 3.0 for an integer, and a line number must be one.
    loaded = json.loads(text, parse_float=lambda n: int(float(n)) if float(n).is_integer() else float(n))
    plain: dict[str, Any] = without_nulls(loaded, schema)
    errors = islice(Draft202012Validator(schema).iter_errors(plain), 5)
    if faults := [f"{error.json_path}: {error.message[-300:]}" for error in errors]:
        raise Failure(Kind.INVALID, "; ".join(faults))
    return plain
