"""A reproduction is run only from an issue that we filed, whose text is trusted and unedited."""

import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from orchestrator.core.issues import Draft
from orchestrator.core.loading import load_project
from orchestrator.core.stored.findings import AddedFile, Reproduction
from orchestrator.forge.select import open_forge
from orchestrator.git.repository import Git
from orchestrator.steps.filed_reproductions import _key, reproductions_in, with_reproductions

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


def test_its_page_shows_the_code_and_no_encoded_text(filed):
    _, issue = filed
    page = MarkdownIt().render(issue.body)
    assert "python show.py" in page
    assert not re.search(r"[\w=-]{40}", page)


def test_an_issue_that_a_release_filed_is_still_read(filed):
    forge, _ = filed
    body = with_reproductions(Draft("", "", "Old."), SHOWN).body
    body = body.replace("[reproductions]:", "The same, for the program that runs them:")
    number = forge.file(Draft("old", "Old", body, also=(_key(body),)))
    assert reproductions_in(forge, forge.issues([number])[number]) == SHOWN
