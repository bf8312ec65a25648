"""A stated order gives edges or a warning, never silence. The forms are model-labelled."""

import json
from pathlib import Path

import pytest

from tests.planning.epics import EPIC, LEAF, edges, files, issue, load

SAMPLES = json.loads((Path(__file__).parents[1] / "data" / "issue-forms-2.json").read_text())
ONLY_WARNED = "blockers-implied-by-use"
LIST = "## Tasks\n- [ ] #1\n- [ ] #2\n- [ ] #3\n\n"
CHAIN, FAN_OUT, FAN_IN = {(2, 1), (3, 2)}, {(2, 1), (3, 1)}, {(3, 1), (3, 2)}


def order_warnings(epic):
    return [warning for warning in epic.warnings if "speaks of order" in warning]


def drawn(diagram):
    return f"{LIST}## Dependencies\n```text\n{diagram}\n```"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("sample", [s for s in SAMPLES if s["name"] != ONLY_WARNED], ids=lambda s: s["name"])
def test_a_sample_is_read_as_labelled(sample, newline):
    body, expected = sample["body"].replace("\n", newline), set(sample["expect"])
    epic = load(issue(EPIC if sample["kind"] == "children" else LEAF, body), tree=sample.get("tree", []))
    if sample["kind"] == "children":
        assert set(epic.leaves) == expected
        assert edges(epic) == {(int(n), ref) for n, refs in sample.get("edges", {}).items() for ref in refs}
    elif sample["kind"] == "blockers":
        assert set(epic.leaves[LEAF].blocked_by) == expected
    else:
        footprint = epic.leaves[LEAF].footprint
        assert set(footprint.files if footprint else ()) == expected
    assert order_warnings(epic) == []


ORDERS = {
    drawn("#1 --> #2 --> #3"): CHAIN,
    drawn("#3 <- #2 <- #1"): CHAIN,
    drawn("#1 schema\n  ↓\n#2 api\n  ↓\n#3 ui"): CHAIN,
    drawn("#1\n |\n v\n#2\n |\n v\n#3"): CHAIN,
    drawn("#1\n└─ #2 (like #9)\n   └─ #3"): CHAIN,
    drawn("#1\n  → #2\n    → #3"): CHAIN,
    drawn("#1\n|-- #2\n`-- #3"): FAN_OUT,
    drawn("#1 ─┬─> #2\n    └─> #3"): FAN_OUT,
    drawn("#1 ──┐\n     ├──► #3\n#2 ──┘"): FAN_IN,
    drawn("#2 depends on #1\n#3 depends on #2"): CHAIN,
    LIST + "## Dependencies\n- #3: #1, #2": FAN_IN,
    LIST + "## Dependencies\n- #2 mail — needs #1\n- #3 box (blocked by #2)": CHAIN,
    LIST + "## Suggested order\n1. #1 first\n2. #2 and #3 in parallel": FAN_OUT,
    LIST + "## Order\n- Phase 1: #1, #2\n- Phase 2: #3": FAN_IN,
    LIST + "Do #1 first.": FAN_OUT,
    LIST + "#1 must land first; the others can go in parallel.": FAN_OUT,
    LIST + "Everything else depends on #1.": FAN_OUT,
    LIST + "#3 lands last.": FAN_IN,
    LIST + "We take #1, then #2, then #3.": CHAIN,
    LIST + "Task 3 needs tasks 1 and 2.": FAN_IN,
    "## Tasks (in order)\n- [ ] #1\n- [ ] #2\n- [ ] #3": CHAIN,
    "- [ ] #1 — **do this one first**\n- [ ] #2\n- [ ] #3": FAN_OUT,
    "- [ ] #1\n- [ ] #2\n- [ ] #3 (after all of the above)": FAN_IN,
    "## Phase 1\n- #1\n- #2\n## Phase 2: Checkout (depends on Phase 1)\n- #3": FAN_IN,
    "## Phase A\n- #1\n## Phase B\nBlocked by phase A.\n- #2\n- #3": FAN_OUT,
    "**Wave 1**\n- #1\n\n**Wave 2** (after the previous wave)\n- #2\n- #3": FAN_OUT,
    "- Phase 1: #1\n- Phase 2 (after phase 1): #2, #3": FAN_OUT,
    "## Phase 1\n- #1\n## Phase 2\n- #2\n## Phase 3\n- #3\n## Order\nPhase 1 → Phase 2 → Phase 3": CHAIN,
    "| Wave | Issues | After |\n|-|-|-|\n| 1 | #1, #2 | |\n| 2 | #3 | Wave 1 |": FAN_IN,
    "- [ ] #1 Retry after timeout\n- [ ] #2 Show the first page\n- [ ] #3 Sort by name, newest first": set(),
    LIST + "They can land in any order.": set(),
}


@pytest.mark.parametrize("body", ORDERS)
def test_an_order_gives_its_edges_and_no_warning(body):
    epic = load(issue(EPIC, body))
    assert set(epic.leaves) == {1, 2, 3}
    assert edges(epic) == ORDERS[body]
    assert order_warnings(epic) == []


@pytest.mark.parametrize(
    "passage",
    [
        "The schema has to be merged before the rest of the work.",
        "#2 sits on top of #1.",
        "Please take them one after the other.",
    ],
)
def test_an_order_that_gives_no_edge_is_quoted(passage):
    warnings = order_warnings(load(issue(EPIC, LIST + passage)))
    assert warnings == [f'#{EPIC} speaks of order, but this gives no edge: "{passage}"']


def test_a_leaf_that_only_implies_a_blocker_is_quoted_until_it_has_the_link():
    body = next(sample["body"] for sample in SAMPLES if sample["name"] == ONLY_WARNED)
    assert body.strip() in order_warnings(load(issue(LEAF, body)))[0]
    assert order_warnings(load(issue(LEAF, body, blocked_by=(47, 48)))) == []


def test_phases_that_give_no_edge_are_warned_of():
    assert "Phase 1 … Phase 2" in order_warnings(load(issue(EPIC, "## Phase 1\n- #1\n## Phase 2\n- #2")))[0]


def test_a_listed_order_gives_way_to_a_link_and_says_so():
    epic = load(issue(EPIC, LIST + "## Order\n1. #1\n2. #2"), issue(1, blocked_by=(2,)))
    assert edges(epic) == {(1, 2)}
    assert any("puts #2 after #1" in warning for warning in epic.warnings)


CARD, WALLET = "src/shop/pay/card.py", "src/shop/pay/wallet.py"
FOOTPRINTS = {
    "Files: src/shop/pay/{card, wallet}.py": {CARD, WALLET},
    "Change `src/shop/pay/{ card, wallet }.py`.": {CARD, WALLET},
    "Raise an error rather than return None in `card.py`.": {CARD},
    "Fix it in `card.py` rather than in `wallet.py`.": {CARD},
    "Fix `card.py` according to README.md.": {CARD},
    "The rates belong in `src/shop/tax/rates.py`.": {"src/shop/tax/rates.py"},
}


@pytest.mark.parametrize("body", FOOTPRINTS)
def test_a_footprint_is_read(body):
    assert files(body) == FOOTPRINTS[body]
