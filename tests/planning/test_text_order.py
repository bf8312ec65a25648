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
    LIST + "They can land in any order. Close this once everything is merged.": set(),
    drawn("#1 → (#2, #3)"): FAN_OUT,
    drawn("[#1 | #2] → #3"): FAN_IN,
    drawn("#1 (old → new) → #2 →\n#3"): CHAIN,
    drawn("#1 → #2; #1 → #3"): FAN_OUT,
    drawn("#3\n├── depends on #1\n└── depends on #2"): FAN_IN,
    drawn("#1\n└── #3 mail (also needs #2)"): FAN_IN,
    drawn("1. #1\n2. #2\n3. #3").replace("Dependencies", "Order"): CHAIN,
    LIST + "## Order\n\n    #1 → #2 → #3": CHAIN,
    LIST + "## Order\n<pre>\n#1 → #2 → #3\n</pre>": CHAIN,
    LIST + "Order: `#1 → #2 → #3`": CHAIN,
    LIST + "## Order of operations\n1. #1\n2. #2 (in parallel with #1)\n3. #3": FAN_IN,
    LIST + "## Dependencies\n- Mail (#2) — requires #1\n- #3 (box): #2": CHAIN,
    LIST + "Steps 2 and 3 need step 1.": FAN_OUT,
    LIST + "> #2 depends on #1\n> Note: #3 is blocked by #2": CHAIN,
    "| Order | Issue |\n|-|-|\n| 2 | #2 |\n| 1 | #1 |\n| 3 | #3 |": CHAIN,
    "## Foundations\n- #1\n- #2\n## Features (after the foundations)\n- #3": FAN_IN,
    "## Wave 1\n- [ ] #1\n## After wave 1\n- [ ] #2\n- [ ] #3": FAN_OUT,
    "- [ ] #1 (everything else builds on this)\n- [ ] #2\n- [ ] #3": FAN_OUT,
    "- [ ] #1 Bump it (blocks everything below)\n- [ ] #2\n- [ ] #3": FAN_OUT,
    LIST + "## Dependencies\n- #2 Box → requires #1\n- #3 ← #2": CHAIN,
    "Wave 1:\n- [ ] #1\n\nWave 2, when wave 1 is done:\n- [ ] #2\n- [ ] #3": FAN_OUT,
    "## Batch 1\n- [ ] #1\n## Batch 2\n> Depends on batch 1\n- [ ] #2\n- [ ] #3": FAN_OUT,
    "- [ ] #1\n  - Do this one first.\n- [ ] #2\n- [ ] #3": FAN_OUT,
    "Urgent: #1–#2\nSome day: #3": set(),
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
        "#2 needs #1. #3 sits on top of #2.",
        "#1 is the foundation for #2.",
        "Should #2 wait for #1?",
    ],
)
def test_an_order_that_gives_no_edge_is_quoted(passage):
    warnings = order_warnings(load(issue(EPIC, LIST + passage)))
    assert warnings == [f'#{EPIC} speaks of order, but this gives no edge: "{passage}"']


@pytest.mark.parametrize(
    ("body", "quoted"),
    [
        (LIST + "## Notes\n```\n#1 → #2\n```", "#1 → #2"),
        (LIST + "## Order\n- #1\n- #2", "Order … #1 … #2"),
        (LIST + "## How to proceed\n1. #2\n2. #1", "#2 … #1"),
        (LIST + "## Dependencies\n- #2 needs #1\n- #3 wants a table", "Dependencies … #3 wants a table"),
        ("- [ ] #1 Schema\n- [ ] #2 API (needs the schema)", "#2 API (needs the schema)"),
        ("First:\n- [ ] #1\n\nAfter that:\n- [ ] #2", "First:"),
        ("## Phase 1\n- #1\n- #2 (needs #1)\n## Phase 2\n- #3", "Phase 1 … Phase 2"),
        ("Blocked by the schema migration.", "Blocked by the schema migration."),
    ],
)
def test_a_layout_or_a_remark_that_gives_no_edge_is_quoted(body, quoted):
    assert f'#{EPIC} speaks of order, but this gives no edge: "{quoted}"' in load(issue(EPIC, body)).warnings


@pytest.mark.parametrize(
    "body",
    [
        LIST + "We saw this in #1, then again in #2.",
        LIST + "#1 renames foo → bar, and #2 renames a → b.",
        LIST + "If you are new here, read #1 first.",
        LIST + "There is no reason to do #1 first.",
        LIST + "Moved: #70 → #1",
        "- [ ] #1 Mobile-first\n- [ ] #2 Name fields (first, last)\n- [ ] #3 Modal blocks everything",
        "## Bugs in order processing\n- [ ] #1\n- [ ] #2",
        "Orders are processed sequentially, which is slow. The work:\n- [ ] #1\n- [ ] #2",
        "The job ran once #44 closed.",
        "When #44 landed, the cart got slow.",
        "After #44, totals are off by one.",
        "It does not work after #44.",
    ],
)
def test_prose_that_sounds_like_an_order_gives_no_edge(body):
    assert edges(load(issue(EPIC, body))) == set()


def test_a_line_too_wide_to_be_a_drawing_is_quoted():
    epic = load(issue(EPIC, drawn("#1 → #2 → " * 200).replace("Dependencies", "Plan")))
    assert edges(epic) == set()
    assert len(order_warnings(epic)) == 1


def test_a_backtrace_does_not_speak_of_order():
    assert load(issue(LEAF, "```\n#1 0x4f in cart->total ()\n#2 0x5a in main ()\n```")).warnings == ()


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
    "Create `api/v2/a.py` and `api/v2/b.py`.": {"api/v2/a.py", "api/v2/b.py"},
    "Output:\n- `lib/tax/rates.py` with the rates": {"lib/tax/rates.py"},
    "Fix `card.py`, as docs/CONTRIBUTING.md requires.": {CARD},
    "Fix `card.py`, then update docs/CONTRIBUTING.md.": {CARD, "docs/CONTRIBUTING.md"},
    "Fix `card.py`. Do not touch\n`wallet.py`.": {CARD},
    "Fix `card.py`. `wallet.py` stays the same.": {CARD},
    "Log it instead of raising in `card.py`.": {CARD},
    "The total is not updated in `card.py`.": {CARD},
    "Users leave the page when `card.py` is slow.": {CARD},
}


@pytest.mark.parametrize("body", FOOTPRINTS)
def test_a_footprint_is_read(body):
    assert files(body) == FOOTPRINTS[body]
