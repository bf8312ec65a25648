"""A prompt says each thing that a person wrote once."""

import pytest

from orchestrator.core.issues import Comment
from orchestrator.core.stored.start import Start
from orchestrator.leaf.record import AuthorQuestion
from orchestrator.steps.prompts import Prompts

DOWN = "Round it down."


def told(folder, body="", comments=(), note="", answer=""):
    start = Start("base", "base", "Mend the cart", body, "small", tuple(Comment("local", text) for text in comments))
    question = AuthorQuestion("Up or down?", (), "", answer=answer)
    values = {"leaf": 2, "issue": start, "criteria": "", "rules": {}, "note": note, "questions": [question]}
    return Prompts(folder).section("issue", values)


@pytest.mark.parametrize("body", ["", "It is broken.", "# Mend the cart\nNow.", "\n###  Mend the cart \r\n\r\nNow."])
def test_the_title_is_given_once(tmp_path, body):
    assert told(tmp_path, body).count("Mend the cart") == 1


@pytest.mark.parametrize(
    "said",
    [
        {"note": DOWN},
        {"comments": [DOWN]},
        {"note": f" {DOWN}\n", "answer": DOWN},
        {"comments": [DOWN, "Always."], "answer": f"{DOWN}\n\nAlways."},
        {"comments": [f"/orchestrator replay {DOWN}"], "note": DOWN},
        {"comments": [f"/orchestrator replay {DOWN}"], "note": DOWN, "answer": DOWN},
    ],
)
def test_a_note_or_an_answer_is_given_once(tmp_path, said):
    assert told(tmp_path, **said).count(DOWN) == 1


def test_a_note_that_is_only_a_part_of_an_answers_sentence_is_kept(tmp_path):
    assert "# Guidance" in told(tmp_path, note="round it down", answer="Never round it down")
