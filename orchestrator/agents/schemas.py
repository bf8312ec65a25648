"""Optional output fields: those that a schema's `required` leaves out, at any depth.

An agent may leave one out or give null. Either way the answer that the caller gets does not have the key.
"""

from typing import Any

Schema = dict[str, Any]


def strict(schema: Schema) -> Schema:
    """As vendors want it, who allow no optional field: each is required and nullable."""
    return _nullable(schema, all_required=True)


def lenient(schema: Schema) -> Schema:
    """For a program that checks the answer itself: each optional field may be left out or null."""
    return _nullable(schema, all_required=False)


def without_nulls(value: Any, schema: Schema) -> Any:
    """The value less its optional fields that are null."""
    if isinstance(value, list) and "items" in schema:
        return [without_nulls(item, schema["items"]) for item in value]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    optional = schema["properties"].keys() - schema.get("required", ())
    return {
        name: without_nulls(item, schema["properties"].get(name, {}))
        for name, item in value.items()
        if item is not None or name not in optional
    }


def _nullable(schema: Schema, *, all_required: bool) -> Schema:
    if "items" in schema:
        return schema | {"items": _nullable(schema["items"], all_required=all_required)}
    if "properties" not in schema:
        return schema
    required = schema.get("required", [])
    properties = {}
    for name, field in schema["properties"].items():
        inner = _nullable(field, all_required=all_required)
        properties[name] = inner if name in required else {"anyOf": [inner, {"type": "null"}]}
    return schema | {"properties": properties, "required": list(properties) if all_required else required}
