"""A forge of a user's own says what we filed, wherever it keeps the keys."""

import pytest

from orchestrator import Draft, Forge, UsageError
from orchestrator.commands.gather import gather
from orchestrator.core.issues import order_key
from orchestrator.core.loading import load_project
from orchestrator.forge.filed import issues_with_keys
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from tests.tracking.test_landing_identity import OWN_FORGE


def own_forge(world, monkeypatch, module, source):
    (world.folder / f"{module}.py").write_text(source)
    monkeypatch.syspath_prepend(world.folder)
    world.configure(forge={"kind": f"{module}:Tracker"})
    return open_forge(load_project(folder=world.repo), Git(world.repo))


@pytest.fixture
def forge(world, monkeypatch):
    return own_forge(world, monkeypatch, "with_own_store", OWN_FORGE)


def test_keys_from_its_own_store_come_with_the_issue_whose_body_stays_as_it_is(forge):
    number = forge.file(Draft("audit:leaf:a", "Later", "Do it.", also=(order_key("audit:leaf:a", 1),)))
    issues = issues_with_keys(forge, [1, number])
    assert issues[1].keys == ()
    assert issues[number].only_after == {1}
    assert issues[number].body.strip() == "Do it."


def test_a_follow_up_is_not_gathered(world, forge):
    world.issue(2, "Loose")
    number = forge.file(Draft("deferred:1:abc", "Deferred", "Do it."))
    assert gather(load_project(folder=world.repo), ["2", str(number)], None, None).leaves == [2]


@pytest.mark.parametrize("base", [object, Forge])
def test_a_forge_that_cannot_say_is_refused(world, monkeypatch, base):
    source = f"from orchestrator import Forge\nclass Tracker({base.__name__}):\n    def __init__(self, project): ...\n"
    with pytest.raises(UsageError, match="has no method `filed`"):
        own_forge(world, monkeypatch, f"based_on_{base.__name__}", source)
