"""Which orders a worker takes, which receipts a coordinator believes, and that the changelog knows today's version."""

import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import Settings
from orchestrator.core.version import VERSION
from orchestrator.engine.executor import Answer
from orchestrator.engine.temporal.messages import Channel, Order, Pulse, Receipt, Try, unsealed
from orchestrator.engine.temporal.sealing import VARIABLE, Seal, own_seal
from orchestrator.engine.temporal.versions import Admission, Refusal, read_receipt
from tests.support.environment import ROOT

ORDER = Order("remote", Settings(), checkpoint={"taken": 7}, snapshot="abc", sent=time.time())
OURS, OTHER_STEP, OTHER_KEY = Channel(Seal("a"), "step-1"), Channel(Seal("a"), "step-2"), Channel(Seal("b"), "step-1")
USED = [Try("openai", "model", 1, 2)]
DONE = Receipt("worker", answer=Answer({}, "commit"), pulse=Pulse(USED), version=VERSION)


def refusal(payload, version=VERSION, admission=None):
    with pytest.raises(Refusal) as raised:
        (admission or Admission("worker")).admit(version, payload, OURS, USED)
    return raised.value.answer


@pytest.mark.parametrize(
    "payload",
    [unsealed(ORDER), OTHER_KEY.pack(ORDER), OTHER_STEP.pack(ORDER), OURS.pack(DONE), bytes(30)],
    ids=range(5),
)
def test_a_worker_takes_only_an_order_that_was_sealed_for_this_dispatch(payload):
    assert "does not have the coordinator's key" in read_receipt(refusal(payload), OURS, ORDER).message


def test_an_order_cannot_be_played_again_and_again():
    admission, payload = Admission("worker"), OURS.pack(ORDER)
    for _ in range(3):
        assert admission.admit(VERSION, payload, OURS, []).checkpoint == ORDER.checkpoint
    assert read_receipt(refusal(payload, admission=admission), OURS, ORDER).kind == "paused"


def test_an_old_order_is_refused_and_keeps_its_turns_and_its_bill():
    read = read_receipt(refusal(OURS.pack(replace(ORDER, sent=time.time() - 90_000))), OURS, ORDER)
    assert (read.kind, read.checkpoint, read.pulse.tries) == ("paused", {"taken": 7}, USED)


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (unsealed(Receipt("of 0.1.0", "refused")), "setup"),
        (unsealed(Receipt("of a later version", "refused", version="9.0.0", ordered_by=VERSION)), "setup"),
        (refusal(b"", version="0.1.0"), "cancelled"),
        (unsealed(replace(DONE, version="")), "cancelled"),
        (unsealed(DONE), "setup"),
        (OTHER_KEY.pack(DONE), "setup"),
        (OTHER_STEP.pack(DONE), "setup"),
    ],
    ids=range(7),
)
def test_a_receipt_that_is_not_ours_gives_no_result_and_costs_no_turn(data, kind):
    read = read_receipt(data, OURS, ORDER)
    assert (read.kind, read.answer, read.pulse.tries) == (kind, None, [])
    assert (read.checkpoint, read.snapshot) == ({"taken": 7}, "abc")


def test_our_own_receipt_and_heartbeat_stand():
    assert read_receipt(OURS.pack(DONE), OURS, ORDER) == DONE
    assert list(OURS.pulses([OTHER_KEY.pack(Pulse(busy_s=9)), OURS.pack(Pulse(USED))])) == [Pulse(USED)]


def test_one_user_on_one_machine_needs_no_key_of_their_own():
    sealed = own_seal().close(b"text", "step")
    assert own_seal().open(sealed, "step") == b"text"
    assert (Path.home() / ".config/orchestrator/worker.key").stat().st_mode & 0o077 == 0


def test_a_short_key_is_refused(monkeypatch):
    monkeypatch.setenv(VARIABLE, "password")
    with pytest.raises(UsageError, match="fewer than 32"):
        own_seal()


def test_the_changelog_opens_with_this_version():
    assert (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1].split()[0] == VERSION
