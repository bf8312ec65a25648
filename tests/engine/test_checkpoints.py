"""A checkpoint holds no known secret, and still gives its call the exact text."""

import base64
import json

import pytest

from orchestrator.core.secrets import locking
from orchestrator.core.secrets.redaction import learn_secret
from orchestrator.engine.transcript import Transcript

TOKEN, PASSWORD, LEARNED = 'to"ken-of-the-run-é', "pw9Xk2mQ7vLr", "learned-for-the-checkpoint"
ENCODED = base64.b64encode(TOKEN.encode()).decode()
TURNS = {"turns": [f"env says {TOKEN}", {LEARNED: json.dumps([TOKEN])}, f"{ENCODED} {PASSWORD}", "\ud800 plain", 7]}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{PASSWORD}@db.example.com/app")
    learn_secret(LEARNED)
    Transcript(tmp_path / "call.jsonl").save(TURNS)
    # As in the next process.
    monkeypatch.setattr(locking, "_SALT", bytes(16))
    return tmp_path / "call.jsonl"


@pytest.mark.parametrize("part", ["ken-of-the-run", PASSWORD, LEARNED, ENCODED[:20]])
def test_no_known_secret_is_on_disk(path, part):
    [file] = path.parent.glob("call.*")
    assert part not in file.read_text()


def test_the_call_resumes_with_its_exact_text(path, monkeypatch):
    monkeypatch.delenv("DEPLOY_TOKEN")
    monkeypatch.setenv("RENAMED_TOKEN", TOKEN)
    assert Transcript(path).load() == TURNS


def test_a_changed_secret_costs_no_turn(path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-new-token-since")
    turns = Transcript(path).load()["turns"]
    assert (turns[0], turns[3:]) == ("env says [redacted]", TURNS["turns"][3:])


def test_a_secret_that_is_learned_during_the_call_leaves_its_earlier_turns(tmp_path, monkeypatch):
    transcript, turns = Transcript(tmp_path / "call.jsonl"), {"turns": ["known-only-later"]}
    transcript.save(turns)
    monkeypatch.setenv("LATE_TOKEN", "known-only-later")
    transcript.save(turns)
    assert "known-only-later" not in (tmp_path / "call.checkpoint").read_text()


def test_a_releases_checkpoint_opens(path):
    path.with_suffix(".checkpoint").write_text(json.dumps(TURNS))
    assert Transcript(path).load() == TURNS


def test_a_damaged_checkpoint_is_none(path):
    file = path.with_suffix(".checkpoint")
    file.write_bytes(file.read_bytes()[:-30])
    assert Transcript(path).load() is None
