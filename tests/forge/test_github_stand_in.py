"""The stand-in's own checks can fail."""

import pytest

from tests.support.github import specs
from tests.support.github.specs import Mistake

ISSUES = "/repos/acme/shop/issues"


@pytest.fixture(autouse=True)
def descriptions():
    specs.require()


def test_a_request_that_github_does_not_describe_is_a_mistake():
    create, _ = specs.route("POST", ISSUES)
    specs.check_request(create, {}, {"title": "Title"})
    for query, body in [({}, {}), ({}, {"title": "Title", "parent": 1}), ({"page": "1"}, {"title": "Title"})]:
        with pytest.raises(Mistake):
            specs.check_request(create, query, body)
    with pytest.raises(Mistake):
        specs.route("POST", f"{ISSUES}/1/children")


def test_a_reply_that_github_does_not_describe_is_a_mistake():
    create, _ = specs.route("POST", ISSUES)
    assert specs.reply(create, 201, {"number": 1})["number"] == 1
    for status, values in [(201, {"number": "one"}), (201, {"children": []}), (202, {})]:
        with pytest.raises(Mistake):
            specs.reply(create, status, values)


@pytest.mark.parametrize("fields", ["titel", "subIssues(first: 100) { nodes { labels(first: 100) { totalCount } } }"])
def test_a_query_that_is_misspelt_or_too_large_is_a_mistake(fields):
    with pytest.raises(Mistake):
        specs.document(f"{{ viewer {{ issues(first: 100) {{ nodes {{ {fields} }} }} }} }}")
