"""Records of journals 1 and 2, as format 3 reads them."""

import json
from itertools import combinations

import msgspec
import pytest

from orchestrator.core.settings import Project, Settings
from orchestrator.engine import database
from orchestrator.engine.journal import Journal, encode
from orchestrator.engine.migrations.grouped_records import grouped
from orchestrator.leaf.record import LeafRecord
from orchestrator.leaf.transitions import STATES, impossibility
from orchestrator.runs.budget_flag import binding_flag
from orchestrator.runs.store import Store

BOOLEANS = "merging awaits_approval dropped released gone left_closed reopened restored settled"
FINDING = {"severity": "major", "title": "A hole", "detail": "Why.", "file": "a.txt", "line": 1, "suggestion": "How."}
FULL = {
    "epic": 1, "id": 2, "title": "Two", "identity": "a-b", "needs": [3], "size": "large", "member": False,
    "state": "running", "stage": "fix", "reason": "why", "owner": "7-ab", "lane": 4, "lease": {"paths": ["l.txt"]},
    "scouted": {"paths": ["s.txt"]}, "scouted_size": "large", "touched": ["t.txt"], "flaky": ["test_f"],
    "questions": [{"text": "Up?"}], "assumptions": ["Cents."], "declined": ["No."],
    "already_done": {"commit": "c0", "claim": "There.", "check": "So."}, "tip": "c1", "findings": [FINDING],
    "owed": [FINDING | {"title": "Owed"}], "proof": {"verdict": "proven"}, "change": {"base": "c2", "commit": "c3"},
    "ready_at": 1.5, "proposed": "c4", "url": "pull", "repair": {"kind": "red", "onto": "c5"}, "repairs_used": 2,
    "commit": "c6", "written_at": 100, "reverted_by": "c7", "deferred": [9], "redo": "round-1", "transcript": "log",
    "worktree": "tree", "next": "command", "holds": ["conflict"], "approved": ["edited:x"], "restart": {"commit": "c8"},
    "replayed": "digest", "note": "Mind.", "models": {"api": "big"},
}  # fmt: skip


def store_as(version, folder, monkeypatch, leaves=(), facts=()):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:version])
        with Journal(folder, write=True) as journal:
            for leaf in leaves:
                journal.db.rows("INSERT INTO leaves VALUES (1, ?, ?)", leaf["id"], json.dumps(leaf))
            for key, value in dict(facts).items():
                journal.set_fact(key, value)


def read(state, flags):
    old = {"epic": 1, "id": 2, "state": state} | dict.fromkeys(flags, True)
    return msgspec.convert(grouped(old), LeafRecord)


def test_every_field_of_format_2_is_kept(tmp_path, monkeypatch):
    store_as(2, tmp_path, monkeypatch, [FULL])
    with Journal(tmp_path, write=True) as journal:
        text = journal.db.value("SELECT record FROM leaves")
    kept = json.loads(encode(msgspec.json.decode(text, type=LeafRecord)))
    scouting = kept.pop("scouting")
    kept |= {"scouted": scouting["footprint"], "scouted_size": scouting["size"]}
    for group in ("claim", "said", "review", "queue", "on_target", "stop", "steering"):
        kept |= kept.pop(group)
    for name in ("lease", "scouted"):
        kept[name] = {"paths": kept[name]["paths"]}
    assert kept == FULL


@pytest.mark.parametrize(
    ("state", "flags", "values"),
    [
        ("ready", "merging", "merge none absent none"),
        ("ready", "awaits_approval reopened", "approval none redone none"),
        ("failed", "merging awaits_approval", "none none absent none"),
        ("skipped", "dropped", "none dropped absent none"),
        ("skipped", "dropped released reopened settled", "none released reopened closed"),
        ("closed", "released", "none completed absent none"),
        ("closed", "gone settled", "none none gone closed"),
        ("landed", "", "none none present to_close"),
        ("landed", "restored", "none none present restored"),
        ("landed", "restored settled", "none none present closed"),
        ("held", "reopened settled", "none none reopened closed"),
        ("held", "reopened", "none none redone none"),
        ("reverted", "", "none none reverted to_reopen"),
        ("reverted", "settled dropped", "none dropped reverted open_again"),
        ("reverted", "gone left_closed", "none none gone to_leave"),
        ("reverted", "left_closed settled", "none none reverted left_closed"),
    ],
)
def test_booleans_become_the_values_that_mean_the_same(state, flags, values):
    record = read(state, flags.split())
    assert [record.wait, record.waiver, record.presence, record.settling] == values.split()


def test_no_booleans_give_a_record_that_the_lifecycle_would_refuse():
    choices = [flags for count in range(10) for flags in combinations(BOOLEANS.split(), count)]
    assert {impossibility(read(state, flags)) for state in STATES for flags in choices} == {""}


def test_a_leaf_that_format_1_had_in_the_middle_of_a_landing_is_still_being_merged(tmp_path, monkeypatch):
    store_as(1, tmp_path, monkeypatch, [{"epic": 1, "id": 2, "state": "ready", "stage": "landing"}])
    with Journal(tmp_path, write=False) as journal:
        assert Store(journal, 1).get(2).wait == "merge"


@pytest.mark.parametrize(("later", "binding"), [({}, 3), ({"budget:epic-1": {"usd": 5, "setting_usd": 40}}, 5)])
def test_the_last_budget_flag_still_binds(tmp_path, monkeypatch, later, binding):
    settings = msgspec.convert({"limits": {"budget_usd": 40}}, Settings)
    epic = {"number": 1, "title": "Epic", "target": "main", "budget_flag_usd": 3}
    store_as(1, tmp_path, monkeypatch, facts={"epic-1": epic} | later)
    assert binding_flag(Project(tmp_path, settings, tmp_path / "orchestrator.toml", tmp_path), 1, None).usd == binding
