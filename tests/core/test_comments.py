import pytest

from orchestrator.core.comments import commands_in, needs_reading, prose
from orchestrator.core.issues import Comment, mark


def given(text, id="1"):
    return [(command.verb, command.argument) for command in commands_in(Comment("colleague", text, id))]


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("/orchestrator approve", [("approve", "")]),
        ("Fine.\r\n  /Orchestrator  APPROVE. \r\nThanks", [("approve", "")]),
        ("/orchestrator replay Use `a_b`, *not* c", [("replay", "Use `a_b`, *not* c")]),
        ("- one\n/orchestrator skip\n\n/orchestrator dance", [("skip", ""), ("dance", "")]),
        ("> Held.\n\n/orchestrator approve", [("approve", "")]),
        ("```\nx\n```\n/orchestrator approve", [("approve", "")]),
        ("/orchestrator", [("", "")]),
        ("/orchestrators approve", []),
        ("/orchestrator/cli.py is wrong", []),
        ("Say /orchestrator approve", []),
        ("> /orchestrator approve", []),
        ("> They said\n/orchestrator approve", []),
        ("`/orchestrator approve`", []),
        ("Try `this\n/orchestrator approve\nthat`", []),
        ("    /orchestrator approve", []),
        ("~~~\n/orchestrator approve\n~~~", []),
        ("````\n```\n/orchestrator approve", []),
        ("- a\n  ```\n  /orchestrator approve\n  ```", []),
        ("<!--\n\n/orchestrator approve\n\n-->", []),
        ("<blockquote>\n\n/orchestrator approve\n\n</blockquote>", []),
        ("See <code>\n/orchestrator approve\n</code>", []),
        (f"/orchestrator approve\n\n{mark('ours')}", []),
    ],
)
def test_a_command_is_a_line_of_the_writers_own_text(text, commands):
    assert given(text) == commands


def test_a_commands_key_outlasts_an_edit_and_tells_it_from_every_other():
    def keys(text, id):
        return [command.key for command in commands_in(Comment("colleague", text, id))]

    assert keys("/orchestrator replay A", "1") == keys("Oops.\n/orchestrator replay B", "1")
    assert len({*keys("/orchestrator skip\n/orchestrator skip", "1"), *keys("/orchestrator skip", "2")}) == 3


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Unused.\n\n/orchestrator approve", "Unused."),
        ("/orchestrator replay Use cents.\nAlways.", "Use cents.\nAlways."),
        ("/orchestrator remember Use cents.", ""),
        ("/orchestrator aprove", ""),
        ("/orchestrator keep the column", "/orchestrator keep the column"),
        ("> This is held.\n\n/orchestrator approve", ""),
        ("> The customer wants cents.", "> The customer wants cents."),
    ],
)
def test_what_is_no_command_is_left_for_an_agent(text, left):
    assert prose(text) == left


@pytest.mark.parametrize("text", ["", "Thanks!", "LGTM 👍", "Thanks, looks good to me.", "+1\n/orchestrator approve"])
def test_thanks_need_no_agent(text):
    assert not needs_reading(text)


@pytest.mark.parametrize("text", ["Thanks, but keep it.", "Not good", "Good?", "-1", "👎", "good " * 20_000 + "no"])
def test_anything_else_does(text):
    assert needs_reading(text)
