"""A reproduction is run only from an issue that we filed, whose text is trusted and unedited."""

from dataclasses import replace

import pytest

from orchestrator.core.issues import Draft
from orchestrator.core.loading import load_project
from orchestrator.core.stored.findings import AddedFile, Reproduction
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.steps.filed_reproductions import reproductions_in, with_reproductions

SHOWN = {"F1": Reproduction((AddedFile("show.py", "@cached\nassert 1 <b, 'fixes #3'\n"),), "python show.py", "fixes")}


@pytest.fixture(params=["world", "github"])
def filed(request, monkeypatch):
    world = request.getfixturevalue(request.param)
    for name, value in getattr(world, "credentials", {}).items():
        monkeypatch.setenv(name, value)
    forge = open_forge(load_project(folder=world.repo), Git(world.repo))
    number = forge.file(with_reproductions(Draft("task", "Mend it", "The total is wrong.", files=("a.txt",)), SHOWN))
    return forge, forge.issues([number])[number]


def test_it_comes_back_whole_from_the_issue_as_it_was_filed_and_from_no_other(filed):
    forge, issue = filed
    assert reproductions_in(forge, issue) == SHOWN
    edited = issue.body.replace("The total", "The sum")
    for other in ({"body": edited}, {"body": f"{issue.body}\nAnd more."}, {"trusted": False}, {"number": 99}):
        assert reproductions_in(forge, replace(issue, **other)) == {}
