"""The table of roles."""

import pytest

from orchestrator.agents.call import Call
from orchestrator.core import resources
from orchestrator.core.roles import ALL_ROLES


@pytest.mark.parametrize("role", ALL_ROLES)
def test_every_role_has_a_row_and_a_schema(role):
    assert resources.schema(role)["properties"]


def test_only_the_four_authors_and_the_agent_that_finds_the_gates_may_edit():
    editors = {role for role in ALL_ROLES if not Call(role, "").read_only}
    assert editors == {"implement", "integrate", "fix", "resolve", "setup"}
