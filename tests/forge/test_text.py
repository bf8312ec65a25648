"""Text that is safe to post."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.core.issues import is_our_post, marks
from orchestrator.forge.text import fit, inert, post_body

LIVE = [
    "@someone",
    "(@acme/team)",
    "&#64;someone",
    "Fixes #12",
    "CLOSED: acme/shop#12",
    "resolves https://github.com/acme/shop/issues/12",
    "**fix** GH-12",
    "<!-- orchestrator:deferred:1 -->",
    "<img src=x>",
    "![a](b)",
    "Orchestrator-Leaf: #3",
    "[skip ci]",
    "/orchestrator approve",
    "skip-checks: true",
]


@pytest.mark.parametrize("text", LIVE)
def test_what_github_would_act_on_is_broken_up_and_reads_the_same(text):
    assert inert(text) != text and inert(text).replace("\u200b", "") == text


@pytest.mark.parametrize("text", ["See #12.", "name@example.invalid", "a < b && c", "The prefix #1", "Fix the parser"])
def test_harmless_text_is_left_alone(text):
    assert inert(text) == text


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*LIVE, "\n", "\r\n", " ", "`", "x"])).map("".join))
def test_no_mixture_stays_live_and_a_second_pass_changes_nothing(text):
    safe = inert(text)
    assert not re.search(r"(?im)(?<!\w)@\w|\b(fixes|closed):? [\w/]*#\d|^Orchestrator-\w+:|\[skip ci\]", safe)
    assert not marks(safe) and inert(safe) == safe


def test_secrets_and_terminal_escapes_are_removed():
    assert inert(f"ghp_{'a' * 36} \x1b[2J") == "[redacted] \ufffd[2J"


@pytest.mark.parametrize("limit", [10, 200, 60000])
def test_long_text_is_cut_to_the_limit(limit):
    assert len(fit("line\n" * 20000, limit)) == limit and fit("x" * limit, limit) == "x" * limit


def test_a_cut_keeps_the_start_and_the_trailers():
    cut = fit("Subject\n" + "line\n" * 20000 + "Orchestrator-Leaf: #2\n")
    assert cut.startswith("Subject\n") and cut.endswith("\nOrchestrator-Leaf: #2\n") and "cut to fit" in cut


def test_a_long_post_with_a_long_key_fits_githubs_limit_and_is_known_as_ours():
    body = post_body("A line.\n" * 10_000, "held:" + "finding-0123456789ab." * 500)
    assert len(body) <= 65_536
    assert is_our_post(body)
