"""GitHub's official OpenAPI and GraphQL descriptions, which tests/setup/github-specs.sh fetches."""

import json
import re
from functools import cache, lru_cache

import graphql
from jsonschema import Draft4Validator

from tests.support.environment import CACHE
from tests.support.needs import need

FOLDER = CACHE / "github-specs"
# Any route can answer these, though few list them.
_ANYWHERE = (401, 403, 404, 429, 502)
_MOST_NODES = 500_000


class Mistake(Exception):
    """A request or a reply that the descriptions do not allow."""


class TooLarge(Mistake):
    """A query that GitHub refuses before it runs it."""


def require():
    need((FOLDER / "versions").exists(), "GitHub's API descriptions are missing: tests/setup/github-specs.sh")


@cache
def _openapi():
    return json.loads((FOLDER / "openapi.json").read_bytes())


@cache
def _routes():
    """Each operation with a pattern for its path. Literal parts outrank parameters."""
    routes = []
    for path, operations in sorted(_openapi()["paths"].items(), key=lambda item: item[0].count("{")):
        if path.startswith(("/repos/", "/app/")):
            pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path))
            routes += [(verb.upper(), pattern, operation) for verb, operation in operations.items()]
    return routes


@lru_cache(maxsize=1000)
def route(verb, path):
    """The operation, and the values in its path."""
    for known, pattern, operation in _routes():
        if known == verb and (found := pattern.fullmatch(path)):
            return operation, found.groupdict()
    raise Mistake(f"GitHub has no route {verb} {path}")


def rule_types():
    rules = _openapi()["components"]["schemas"]["repository-rule-detailed"]["oneOf"]
    return [_followed(rule["allOf"][0])["properties"]["type"]["enum"][0] for rule in rules]


def _followed(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = _openapi()["components"][kind][name]
    return node


def _json_schema(node):
    """OpenAPI's `nullable` as JSON Schema has it."""
    if isinstance(node, list):
        return list(map(_json_schema, node))
    if not isinstance(node, dict):
        return node
    plain = {key: _json_schema(value) for key, value in node.items()}
    return {"anyOf": [{"type": "null"}, plain]} if node.get("nullable") is True else plain


@cache
def _components():
    return {"schemas": _json_schema(_openapi()["components"]["schemas"])}


def _validate(value, schema, what):
    validator = Draft4Validator({"allOf": [_json_schema(schema)], "components": _components()})
    for error in validator.iter_errors(value):
        raise Mistake(f"{what}: {error.json_path}: {error.message[:300]}")


def _body_schema(part):
    return _followed(part).get("content", {}).get("application/json", {}).get("schema")


def check_request(operation, query, body):
    name = operation["operationId"]
    parameters = {p["name"]: p["schema"] for p in map(_followed, operation.get("parameters", ())) if p["in"] == "query"}
    schema = _body_schema(operation.get("requestBody", {})) or {}
    if unknown := (query.keys() - parameters.keys()) | ((body or {}).keys() - schema.get("properties", {}).keys()):
        raise Mistake(f"{name} takes no {', '.join(unknown)}")
    for key, value in query.items():
        _validate(int(value) if parameters[key].get("type") == "integer" else value, parameters[key], name)
    if int(query.get("per_page", 1)) > 100:
        raise Mistake(f"{name} gives 100 a page at most")
    if body is not None or operation.get("requestBody", {}).get("required"):
        _validate(body, schema, name)


def reply(operation, status, values):
    """A valid reply with these values, and a blank for every other field that it must have."""
    name = f"{operation['operationId']} {status}"
    if listed := operation["responses"].get(str(status)):
        schema = _body_schema(listed)
    elif status in _ANYWHERE:
        schema = {"$ref": "#/components/schemas/basic-error"}
    else:
        raise Mistake(f"{name} is no reply that GitHub lists")
    if schema is None:
        return values
    whole = _filled(schema, values, name)
    _validate(whole, schema, name)
    return whole


def _filled(schema, values, name):
    schema = _followed(schema)
    if parts := list(map(_followed, schema.get("allOf", ()))):
        properties = {key: value for part in parts for key, value in part.get("properties", {}).items()}
        schema = {"properties": properties, "required": [key for part in parts for key in part.get("required", ())]}
    if isinstance(values, list) and "items" in schema:
        return [_filled(schema["items"], item, name) for item in values]
    if not isinstance(values, dict) or "properties" not in schema:
        return values
    properties = schema["properties"]
    if invented := values.keys() - properties.keys():
        raise Mistake(f"{name} has no {', '.join(invented)}")
    blanks = {key: _blank(properties.get(key, {})) for key in schema.get("required", ()) if key not in values}
    return blanks | {key: _filled(properties[key], value, name) for key, value in values.items()}


def _blank(schema):
    schema = _followed(schema)
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return _blank(choices[0])
    if "properties" in schema:
        return _filled(schema, {}, "")
    if schema.get("format") == "date-time":
        return "2026-01-01T00:00:00Z"
    return {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}.get(schema.get("type"), {})


@cache
def schema():
    # GitHub's own schema fails graphql-core's rules on deprecation.
    return graphql.build_schema((FOLDER / "schema.graphql").read_text(), assume_valid=True, no_location=True)


@lru_cache(maxsize=500)
def document(query):
    """A query that is valid, and within GitHub's limit on nodes."""
    parsed = graphql.parse(query)
    for error in graphql.validate(schema(), parsed):
        raise Mistake(f"{error.message} in {query[:300]}")
    if (count := cost(parsed)[0]) > _MOST_NODES:
        raise TooLarge(f"a query asks for {count} nodes")
    return parsed


def cost(parsed):
    """A query's nodes and points, by "Rate limits and query limits for the GraphQL API". Every list counts as full."""
    fragments = {d.name.value: d for d in parsed.definitions if isinstance(d, graphql.FragmentDefinitionNode)}

    def count(node):
        """The nodes below one of these, and the requests that it takes to fill its lists."""
        if isinstance(node, graphql.FragmentSpreadNode):
            return count(fragments[node.name.value])
        below = list(map(count, node.selection_set.selections)) if node.selection_set else []
        nodes, requests = sum(each[0] for each in below), sum(each[1] for each in below)
        for argument in getattr(node, "arguments", None) or ():
            if argument.name.value in ("first", "last"):
                size = int(argument.value.value)
                return size * (1 + nodes), 1 + size * requests
        return nodes, requests

    nodes, requests = count(graphql.get_operation_ast(parsed))
    return nodes, max(1, (requests + 50) // 100)
