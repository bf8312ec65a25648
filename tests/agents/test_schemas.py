"""Optional output fields, and what vendors take as a schema."""

import json

import pytest
from jsonschema import Draft202012Validator

from orchestrator.agents import schemas
from orchestrator.agents.answers import validated
from orchestrator.agents.failures import Failure
from orchestrator.core import resources
from orchestrator.core.roles import ALL_ROLES
from tests.support.models import answer

TEXT = {"type": "string"}


def closed(required, **properties):
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


STEP = closed(["path"], path=TEXT, note=TEXT)
SCHEMA = closed(
    ["summary"],
    summary=TEXT,
    outcome=TEXT | {"enum": ["changed", "cannot"]},
    plan=closed(["steps"], steps={"type": "array", "items": STEP}),
)


def test_an_optional_field_that_is_null_or_left_out_is_absent_at_any_depth():
    given = {"summary": "s", "outcome": None, "plan": {"steps": [{"path": "a", "note": None}, {"path": "b"}]}}
    assert validated(given, SCHEMA) == {"summary": "s", "plan": {"steps": [{"path": "a"}, {"path": "b"}]}}
    assert Draft202012Validator(schemas.lenient(SCHEMA)).is_valid(given)


@pytest.mark.parametrize(
    "given",
    [{"summary": None}, {"summary": "s", "outcome": "other"}, {"summary": "s", "plan": {"steps": [{"path": None}]}}],
)
def test_the_rest_of_the_schema_still_holds(given):
    with pytest.raises(Failure, match="invalid output"):
        validated(given, SCHEMA)


def test_a_strict_schema_wants_each_optional_field_and_takes_null():
    fits = Draft202012Validator(schemas.strict(SCHEMA)).is_valid
    assert fits({"summary": "s", "outcome": None, "plan": {"steps": [{"path": "a", "note": None}]}})
    assert not fits({"summary": "s", "outcome": None, "plan": {"steps": [{"path": "a"}]}})
    assert not fits({"summary": None, "outcome": None, "plan": None})


@pytest.mark.parametrize("backend", ["openai", "claude-code"])
def test_a_back_end_takes_an_answer_with_one_optional_field_null_and_one_left_out(rig, backend, monkeypatch):
    monkeypatch.setattr(resources, "schema", lambda role: SCHEMA)
    assert rig.on(backend).ask(answer(summary="done", outcome=None)).output == {"summary": "done"}
    [request] = rig.requests
    assert backend == "claude-code" or request.schema["required"] == ["summary", "outcome", "plan"]


@pytest.mark.parametrize("role", ALL_ROLES)
def test_every_output_schema_keeps_to_what_both_vendors_document(role):
    def check(schema):
        if "anyOf" in schema:
            [schema, _null] = schema["anyOf"]
        assert schema.keys() <= {*closed([]), "description", "enum", "items", "minItems"}
        assert schema.get("minItems", 0) <= 1
        if schema["type"] == "object":
            assert schema["additionalProperties"] is False
            assert sorted(schema["required"]) == sorted(schema["properties"])
        for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
            check(inner)

    sent = schemas.strict(resources.schema(role))
    check(sent)
    assert json.dumps(sent).count('"anyOf"') <= 16
