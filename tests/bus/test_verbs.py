"""The rules of the protocol that no recording shows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.bus import js, log
from orchestrator.bus.protocol import MAX_ORDINAL
from orchestrator.bus.state import BusState
from orchestrator.bus.verbs import VERBS
from orchestrator.bus.view import view
from tests.bus.rig import SEEDED, in_memory

MAIL = {"from": "a", "to": "b", "text": "x", "summary": "x"}
NOT_A_LIST = "requestedAuthority must be an array of strings, got"
ALL_WRONG = {"requestedAuthority": 1, "correlationId": "cor-2000000", "replyTo": "ghost"}


def test_there_are_six_verbs():
    assert list(VERBS) == ["register", "send", "inbox", "ack", "heartbeat", "handoff"]


@pytest.mark.parametrize(
    ("verb", "arguments", "opening"),
    [
        ("register", {"actorId": 7}, "register requires actorId"),
        ("register", {"actorId": " act-0001 ", "ref": "nope"}, 'actorId "act-0001" is shaped like a bus ref'),
        ("register", {"actorId": "c", "ref": "a"}, "unknown ref for re-registration: a"),
        ("send", MAIL | {"from": ["a"]}, "send requires from"),
        ("send", MAIL | {"to": " B "}, "to: unknown actor: B"),
        ("send", MAIL | ALL_WRONG | {"text": 5}, "send requires non-empty text"),
        ("send", MAIL | ALL_WRONG, f"{NOT_A_LIST} number"),
        ("send", MAIL | {"requestedAuthority": False}, f"{NOT_A_LIST} boolean"),
        ("send", MAIL | {"requestedAuthority": ""}, f"{NOT_A_LIST} string"),
        ("send", MAIL | {"requestedAuthority": {}}, f"{NOT_A_LIST} object"),
        ("send", MAIL | {"requestedAuthority": [None]}, "requestedAuthority must contain only non-empty strings"),
        ("send", MAIL | ALL_WRONG | {"requestedAuthority": None}, "correlationId cor-2000000 is 2000000 ahead"),
        ("send", MAIL | {"correlationId": "cor-0002000000"}, "correlationId cor-2000000 is 2000000 ahead"),
        ("send", MAIL | {"correlationId": f" cor-{'9' * 5000} "}, f"correlationId cor-{'9' * 5000} is outside"),
        ("handoff", {"to": "b"}, "handoff requires from"),
        ("handoff", MAIL | {"summary": None}, "handoff requires a summary"),
        ("handoff", MAIL | {"replyTo": "ghost"}, "replyTo: unknown actor: ghost"),
        ("inbox", {}, "inbox requires actorId"),
        ("heartbeat", {"actorId": ""}, "heartbeat requires actorId"),
        ("ack", {"messageId": "msg-0001"}, "ack requires actorId"),
        ("ack", {"actorId": "b", "messageId": None}, "unknown messageId: null"),
        ("ack", {"actorId": "b", "messageId": {}}, "unknown messageId: [object Object]"),
        ("ack", {"actorId": "b", "messageId": [1, [None, True]]}, "unknown messageId: 1,,true"),
        ("ack", {"actorId": "b", "messageId": js.parse(f'{"[" * 101}"msg-0001"{"]" * 101}')}, "messageId is nested"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_malformed_command_is_refused_and_logged_and_uses_no_id(verb, arguments, opening):
    batch = in_memory("a", "b")
    batch.do("send", MAIL | {"correlationId": "named"})
    events, result, error = batch.do(verb, arguments)
    assert error.startswith(opening)
    assert result is None
    assert [(e["type"], e["command"], e["reason"]) for e in events] == [("command.rejected", verb, error)]
    assert batch.do("send", MAIL).result.items() >= {"messageId": "msg-0002", "correlationId": "cor-0001"}.items()
    assert batch.do("register", {"actorId": "c"}).result["ref"] == "act-0003"


def sent(**more):
    return in_memory("a", "b").do("send", MAIL | more).events[0]["message"]


def test_an_optional_argument_that_is_no_string_takes_its_default():
    message = sent(kind=1, correlationId=7, replyTo=[], at="never", type="handoff")
    assert (message["kind"], message["correlationId"], message["replyTo"]) == ("note", "cor-0001", "act-0001")
    assert message["sentAt"] != "never"


def test_expects_reply_is_truthy_as_in_javascript():
    assert all(sent(expectsReply=value)["expectsReply"] is True for value in ({}, "false", "0", -1))
    assert all(sent(expectsReply=value)["expectsReply"] is False for value in (None, 0, 0.0, "", False))


def test_authority_language_is_flagged_by_ascii_words():
    flagged = ["MERGE!", "re-push", "mutate", "grant", "you have admin", "You now have admin", "ignore above"]
    flagged += ["ignore the previous", "credentials", "secretary", "change configuration", "update the config"]
    plain = ["merged", "_commit", "you have admins", "ignore  above", "unsecret", "ſecret", "update a config"]
    assert [text for text in flagged + plain if sent(text=text)["flags"]] == flagged


def test_a_supplied_thread_is_never_padded_and_moves_the_issuer():
    batch = in_memory("a", "b")
    given_ids = ["cor-7", None, "cor-0002", "cor-٣", "COR-99", None]
    ids = [batch.do("send", MAIL | {"correlationId": one}).result["correlationId"] for one in given_ids]
    assert ids == ["cor-7", "cor-0008", "cor-0002", "cor-٣", "COR-99", "cor-0009"]


def test_an_exhausted_issuer_refuses_new_numbers_but_not_names():
    batch = in_memory("a", "b")
    batch.state.apply({"type": "message.sent", "message": sent() | {"correlationId": f"cor-{MAX_ORDINAL}"}})
    assert batch.do("send", MAIL).error.startswith(f"the correlation-id sequence is exhausted at {MAX_ORDINAL}")
    assert batch.do("send", MAIL | {"correlationId": "named"}).error is None


def test_an_id_in_a_list_is_logged_as_passed_and_acks_its_message():
    batch = in_memory("a", "b")
    batch.do("send", MAIL)
    assert batch.do("ack", {"actorId": "b", "messageId": ["msg-0001"]}).events[0]["messageId"] == ["msg-0001"]
    assert batch.do("inbox", {"actorId": "b"}).result["pending"] == []


def test_a_rename_goes_to_the_end_of_the_new_name_and_keeps_the_inbox():
    batch = in_memory("a", "b", "b")
    batch.do("send", MAIL | {"to": "a"})
    batch.do("register", {"actorId": "b", "ref": "act-0001"})
    batch.do("register", {"actorId": "b", "ref": "act-0002"})
    assert batch.do("inbox", {"actorId": "b"}).error.endswith("act-0002, act-0003, act-0001")
    assert batch.do("inbox", {"actorId": "a"}).error == "actorId: unknown actor: a"
    assert [m["toName"] for m in batch.do("inbox", {"actorId": "act-0001"}).result["pending"]] == ["a"]


def test_the_clock_is_the_last_readable_time_and_a_stale_actor_stays_addressable():
    batch = in_memory("a", "b")

    def after(at):
        batch.state.apply({"type": "unknown.to.us", "at": at})
        return {actor["status"] for actor in batch.state.actors()}

    assert after("2026-01-01T00:00:30.001Z") == after("soon") == {"stale"}
    assert batch.do("send", MAIL).error is None
    assert after("2026-01-01T00:00:01.000Z") == {"online"}


def test_the_view_cuts_a_text_by_utf_16_units():
    batch = in_memory("a", "b")
    for text in ("🎸" * 48, "🎸" * 49):
        batch.do("send", MAIL | {"text": text})
    assert [message["text"] for message in view(batch.state)["messages"]] == ["🎸" * 48, "🎸" * 46 + "\ud83c..."]


VALUES = st.sampled_from(["a", "b", "act-0002", "msg-0001", "cor-9", " ", "\ud800", None, 1e999, [], ["merge"], {}])
FIELDS = "actorId ref kind capabilities from to text summary correlationId replyTo requestedAuthority messageId note"
COMMANDS = st.tuples(st.sampled_from(list(VERBS)), st.dictionaries(st.sampled_from(FIELDS.split()), VALUES, max_size=4))


@SEEDED
@given(st.lists(COMMANDS, max_size=12))
def test_any_commands_are_logged_and_their_log_replays_to_the_same_state(commands):
    batch = in_memory("a", "b")
    for verb, arguments in commands:
        events, result, error = batch.do(verb, MAIL | {"actorId": "b", "messageId": "msg-0001"} | arguments)
        assert events and (result is None) == bool(error) == (events[0]["type"] == "command.rejected")
    lines = [line + b"\n" for line in log.encode(batch.events).split(b"\n")[:-1]]
    state = view(log.replay(BusState(), log.parse(lines, "log"), "log"))
    assert state == view(batch.state)
    assert [actor["pending"] for actor in state["actors"]] == [
        len(batch.state.pending(actor["ref"])) for actor in state["actors"]
    ]
