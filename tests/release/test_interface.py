"""Today's interface holds all of each release's: names, commands, options, settings and JSON keys."""

import json

import pytest

from tests.support.environment import ROOT
from tests.support.small_workflow import small_workflow
from tests.support.world import finding


def surface(world, root):
    program = ("-P", ROOT / "tests/support/surface.py")
    found = json.loads(world.run(program=program, env={"PYTHONPATH": str(root)}).stdout)
    assert found["file"] == str(root / "orchestrator/__init__.py")
    return found


def settings_keys(root):
    """Every dotted key in the settings' schema, with `*` for a name that the user chooses."""
    schema = json.loads((root / "schemas/settings.json").read_text())

    def keys(node, path):
        if "$ref" in node:
            yield from keys(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
        for choice in node.get("anyOf", []):
            yield from keys(choice, path)
        if isinstance(node.get("additionalProperties"), dict):
            yield from keys(node["additionalProperties"], f"{path}.*")
        for name, inner in node.get("properties", {}).items():
            yield f"{path}.{name}"
            yield from keys(inner, f"{path}.{name}")

    return set(keys(schema, ""))


def json_keys(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from json_keys(item, f"{path}[]")
    if isinstance(value, dict):
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from json_keys(inner, f"{path}.{name}")


@pytest.mark.long
def test_public_names_keep_their_kind_and_commands_keep_their_options(world, release):
    released, today = surface(world, release.root), surface(world, ROOT)
    assert released["names"]["run"] == "function"
    assert {name: today["names"].get(name) for name in released["names"]} == released["names"]
    assert "orchestrator wave --budget VALUE" in released["usages"]
    assert set(released["usages"]) - set(today["usages"]) == set()


def test_no_key_of_the_settings_is_gone(release):
    released = settings_keys(release.root)
    assert {".limits.lanes", ".gates.*.when", ".agents.*.model"} <= released
    assert released - settings_keys(ROOT) == set()


@pytest.mark.long
def test_no_key_of_plan_or_status_is_gone(world, release):
    def assert_keys_kept(command):
        released = set(json_keys(json.loads(release.run(world, command, 1, "--json").stdout)))
        today = set(json_keys(json.loads(world.run(command, 1, "--json").stdout)))
        assert ".leaves[].id" in released
        assert released - today == set()

    release.lend_agent(world)
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.leaf(3, "a.txt", "b.txt")
    world.leaf(4, "c.txt", blocked_by=[3])
    assert_keys_kept("plan")

    world.script(role="review", leaf=3, round=1, output={"findings": [finding("blocking")]})
    world.script(role="verify", output={"holds": False})
    release.run(world, "wave", 1, code=1)
    assert_keys_kept("status")
