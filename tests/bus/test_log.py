"""The log's format, with seeded properties, and JavaScript's rules against Node itself."""

import io
import json
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.bus import js, log
from orchestrator.bus.errors import CorruptLogError, DamagedLog, UnreplayableLogError
from orchestrator.bus.health import identity_findings
from orchestrator.bus.state import BusState
from orchestrator.bus.tail import describe
from orchestrator.bus.view import view
from tests.bus.rig import RECORDINGS, SEEDED, records
from tests.support.environment import TOOLS

AWKWARD = 'a "\\/\n\r\t\b\f\x00\x1f\x7f\x85\u2028\u2029\ufeffé🎸\ud83c'
TEXT = st.lists(st.sampled_from(AWKWARD), max_size=6).map("".join)
SCALARS = st.none() | st.booleans() | st.integers(-(2**53), 2**53) | TEXT
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(TEXT, SCALARS, max_size=2)
LOGS = st.lists(st.fixed_dictionaries({"type": TEXT.filter(bool), "value": VALUES}), min_size=1, max_size=4)
BAD_LINES = [b"", b" \r", b"[]", b"7", b"null", b"{}", b'{"type":""}', b'{"type":1}', b'{"type":"x","n":NaN}']
BAD_LINES += [
    b'{"type":"x","n":-Infinity}',
    b'\xef\xbb\xbf{"type":"x"}',
    b'{"type":"x"}{}',
    b'{"type":"\t"}',
    b"[" * 9999,
]
GAIA = (RECORDINGS / "events.jsonl").read_bytes()


def parse(data):
    return list(log.parse(io.BytesIO(data), "log"))


def refused_at(data, kind=CorruptLogError):
    with pytest.raises(kind) as refusal:
        log.replay(BusState(), parse(data), "log")
    assert f"log:{refusal.value.line}:" in refusal.value.message
    return refusal.value.line


@SEEDED
@given(LOGS)
def test_events_come_back_as_written_one_a_line(events):
    data = log.encode(events)
    assert data.count(b"\n") == len(events)
    assert parse(data) == parse(data.replace(b"\n", b"\r\n")) == events


@SEEDED
@given(st.integers(1, len(GAIA)))
def test_a_log_cut_anywhere_but_after_a_line_is_refused_at_the_cut(size):
    data = GAIA[:size]
    assert refused_at(data.rstrip(b"\n")) == data.rstrip(b"\n").count(b"\n") + 1
    assert len(parse(data[: data.rfind(b"\n") + 1])) == data.count(b"\n")


@SEEDED
@given(LOGS, st.sampled_from(BAD_LINES), LOGS)
def test_the_first_bad_line_is_named(before, bad, after):
    assert refused_at(log.encode(before) + bad + b"\n" + log.encode(after) + b"worse\n") == len(before) + 1


@SEEDED
@given(st.integers(0, len(GAIA) - 1), st.binary(max_size=3))
def test_damaged_bytes_are_read_whole_or_refused_at_their_line(at, junk):
    data, first = GAIA[:at] + junk + GAIA[at + 1 :], GAIA[:at].count(b"\n") + 1
    try:
        assert log.replay(BusState(), parse(data), "log").totals.events == data.count(b"\n")
    except DamagedLog as error:
        assert first <= error.line <= first + junk.count(b"\n")


@SEEDED
@given(st.data())
def test_a_field_of_any_type_is_either_refused_at_its_line_or_shown(data):
    events = records(RECORDINGS / "events.jsonl")
    line = data.draw(st.integers(1, len(events)))
    record = events[line - 1].get("message", events[line - 1])
    record[data.draw(st.sampled_from(sorted(record.keys() - {"type"})))] = data.draw(VALUES)
    try:
        state = log.replay(BusState(), events, "log")
    except UnreplayableLogError as error:
        assert error.line == line
    else:
        shown = [view(state), list(identity_findings(events)), describe(events[line - 1])]
        assert json.loads(js.harmless(shown).encode())[0]["eventsApplied"] == len(events)


def test_a_record_that_lacks_what_replay_needs_is_refused():
    assert refused_at(b'{"type":"new"}\n{"type":"message.sent"}\n', UnreplayableLogError) == 2


def test_invalid_utf_8_and_events_about_nobody_are_tolerated():
    events = parse(b'{"type":"\xff"}\n{"type":"actor.heartbeat","actorId":"x"}\n{"type":"message.acked"}\n')
    assert events[0] == {"type": "\ufffd"}
    assert view(log.replay(BusState(), events, "log")).items() >= {"eventsApplied": 3, "actors": []}.items()


@pytest.mark.skipif("node" not in TOOLS, reason="needs Node")
def test_strings_and_numbers_behave_as_in_node():
    draw = random.Random(1)
    texts = [f"{chr(code)}x{chr(code)}" for code in [*range(0x3001), 0xFEFF, 0xD800, 0xDFFF, 0xFFFF]]
    texts += ["".join(draw.choices(AWKWARD, k=5)) for _ in range(300)]
    numbers = ["-0", "1.0", "1e21", "1e20", "1e-7", "1e-6", "1e999", "9007199254740993", "[1.50,[null,[]],{}]"]
    numbers += [f"{draw.uniform(-9, 9)}e{draw.randint(-25, 25)}" for _ in range(300)]
    given_json = f"[{json.dumps(texts)},[{','.join(numbers)}]]"
    program = """const [texts, numbers] = JSON.parse(require("fs").readFileSync(0, "utf8"));
        const all = [texts.map(t => [JSON.stringify(t), t.trim(), t.slice(0, 3)]), numbers.map(String)];
        console.log(JSON.stringify(all))"""
    node = subprocess.run(["node", "-e", program], input=given_json.encode(), capture_output=True, check=True)
    texts, numbers = js.parse(given_json)
    ours = [[[js.stringify(t), js.trim(t), js.head(t, 3)] for t in texts], list(map(js.string, numbers))]
    assert ours == json.loads(node.stdout)
