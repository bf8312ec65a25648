"""Children and blockers as people write them. The variants are model-labelled."""

import pytest

from orchestrator.core.issues import mark
from tests.planning.epics import EPIC, LEAF, SAMPLES, blockers, children, edges, files, issue, load


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["name"])
def test_a_sample_is_read_as_labelled(sample, newline):
    read = {"children": children, "blockers": blockers, "footprint": files}[sample["kind"]]
    assert read(sample["body"].replace("\r\n", "\n").replace("\n", newline)) == set(sample["expect"])


CHILDREN = {
    "1. [ ] #1\n2. [x] GH-2\n+ [ ] **#3** bold\n+ [ ] `#4`": {1, 2, 3, 4},
    "- [ ] ✅ #1\n- [ ] Issue #2: cart\n- [ ] [P1] Cart #3\n- [ ] Task 4: #4 tidy": {1, 2, 3, 4},
    "- [ ] [Cache prices](https://github.com/acme/shop/issues/1)\n- [ ] <https://github.com/ACME/Shop/issues/2>": {
        1,
        2,
    },
    "- [ ] #1\n- [ ] [#2](https://github.com/acme/app/issues/2)\n- [ ] [#3](https://example.com/browse/3)": {1},
    "- [ ] https://github.com/acme/shop/issues/1#issuecomment-99\n- [ ] [Two](2.md)": {1, 2},
    "- [ ] #1\n- [ ] Undo the change from #9\n- [ ] Tidy up (see #8)\n- [ ] Review PR #7": {1},
    "- [ ] Cart — #1\n- [ ] Refunds (tracked in #2)\n- [ ] Mail (#3), needs #1\n- [ ] Location: #4": {1, 2, 3, 4},
    "- [ ] Retry after timeout (#1)\n- [ ] Epic view needs a filter (#2)": {1, 2},
    "- [x] #1 (PR #9)\n- [x] #2 → #8\n- [ ] #3, #4\n  - #7 has the background": {1, 2, 3, 4},
    "We must do these:\n\n- #1\n- #2 cart": {1, 2},
    "## Backend\n- #1\n## Frontend\n- #2\n## Related\n- #9": {1, 2},
    "## Tasks\n- #1\n## Inspiration\n- #9": {1},
    "**Sub-issues**\n- #1\n\n**Related**\n- #9\n\n**Phase 2**\n- #2": {1, 2},
    "Sub-issues:\n#1 cart\n#2 mail\n\nIt began with #9.": {1, 2},
    "## 📋 Sub-issues (in order)\n1. Cart (#1)\n2. Mail (#2)\n### Out of scope\n- [ ] #9": {1, 2},
    "## Out of scope\n### Phase 3\n- [ ] #9\n## Phase 1\n- #1": {1},
    "## Children\n### #1 Cart\nLike #9.\n### Mail (#2)\n": {1, 2},
    "- Phase 1: #1, #2\n- Phase 2: #3": {1, 2, 3},
    "Sub-issues: #1-#3, #5..#6, #8 through #9, #11–13": {1, 2, 3, 5, 6, 8, 9, 11, 12, 13},
    "This epic is split into #1, #2 and #3. It replaces #9.": {1, 2, 3},
    "---\nchildren: [1, 2]\n---\n": {1, 2},
    "- [ ] #1\n- [ ] <del>#9</del>\n- [ ] ~#8~\n- [ ] #7 (out of scope)\n- [ ] ~~#6~~ #2": {1, 2},
    "- [ ] #1\n\n> - [ ] #9\n\n~~~\n- [ ] #8\n~~~\n\nText\n\n    - [ ] #7": {1},
    "<details>\n<summary>Tasks</summary>\n\n- #1\n\n</details>\n<details><summary>Related</summary>\n\n- [ ] #9": {1},
    "| Task | Issue | Blocked by |\n|-|-|-|\n| Cart | #1 | #9 |\n| Mail | 2 | |\n| Later | TBD | #8 |": {1, 2},
    "| PR | Title | # |\n|-|-|-|\n| #9 | Cart | #1 |\n| #8 | Mail | ~~#7~~ |": {1},
    "| Wave | Issues |\n|-|-|\n| 1 | #1, #2 |\n| 2 | #3 |": {1, 2, 3},
    "- [ ] #1\n## Related\n| Issue | Why |\n|-|-|\n| #9 | old |": {1},
    "```[tasklist]\n### Backend\n- [ ] #1\n```\n```[tasklist]\n### Related\n- [ ] #9\n```": {1},
    "```mermaid\nflowchart LR\n a(#1 cart) --> b{{Mail #2}}\n classDef x fill:#999\n %% c[#8]\n```": {1, 2},
    "- [ ] #1\n## Dependency graph\n```mermaid\ngraph TD\n a[#9 platform] --> b[#1]\n```": {1},
    "## Children\n### Background jobs\n- #1\n### Context menu\n- [ ] #2\n### Future work\n- #9": {1, 2},
    "- [ ] Require 2FA (#1)\n- [ ] Block bots #2": {1, 2},
    "# Epic\n- [ ] #1\n## Parent\n- [ ] #9": {1},
    "## 🎯 Epic: Checkout\n- [ ] #1\n### Phase 2\n- [ ] #2": {1, 2},
    "## Context\nIt is slow.\n\n- [ ] #1\n- [ ] Tell support\n\nBefore:\n- #9": {1},
    "## Context\n- [x] #9\n## Tasks\n- #1": {1},
    "Tracks #1 and #2.": {1, 2},
    "## Subtareas\n- #1\n## Fuera de alcance\n- [ ] #9": {1},
    "## Teilaufgaben\n- #1\n## Siehe auch\n- [ ] #9": {1},
    "## サブタスク\n- ＃１ カート\n## 関連\n- [ ] #9": {1},
    "子任务：#1、#2\n## 相关\n- [ ] #9": {1, 2},
}


@pytest.mark.parametrize("body", CHILDREN)
def test_children_are_found(body):
    assert children(body) == CHILDREN[body]


BLOCKERS = {
    (1,): [
        "depends on #1",
        "DEPENDS-ON: #1",
        "Blocked on #1.",
        "_Requires_ #1",
        "⛔ **Blocked by** #1",
        "Depends on `#1`",
        "Depends on issue 1",
        "This depends on the schema work in #1.",
        "Depends on [the schema](https://github.com/acme/shop/issues/1)",
        "Needs #1 to land, unlike #9.",
        "Waiting for #1",
        "After #1.",
        "Once #1 lands, drop the flag.",
        "Drop the flag after #1 is merged.",
        "This can be started after #1.",
        "Do not start until #1 is done.",
        "Can't be merged before #1.",
        "This cannot land without #1.",
        "#1 must land first.",
        "#1 has to be merged before this.",
        "#1 blocks this issue.",
        "#1 is a prerequisite.",
        "Land #1 first.",
        "This is blocked\nby #1 for now.",
        "It is not urgent but depends on #1.",
        "Depends on #1, not on #9.",
        "Depends on #1, and #9 is related.",
        "Depends on #1; see #9 for context.",
        "Depends on #1 (which replaced #9)",
        "Depends on #1 and blocks #9",
        "Blocks: #9, depends on: #1",
        "Part of #9 (blocked by #1)",
        "Parent: #9 (blocked by #1)",
        "Closes #9 once #1 lands",
        "Depends on: #1 - #9 is unrelated",
        "Depends on #1. #9 has more.",
        "Blocked by #1, related to #9",
        "No longer blocked by #9. Still blocked by #1.",
        "Not blocked by #9, but depends on #1",
        "#9 changed the API, so this depends on #1.",
        "Parent: #9 | Depends on: #1 | Related: #8",
        "Depends on: #1\nBlocks: #9\nRelated: #8",
        "**Depends on:** #1 **Related:** #9",
        "<!-- template --> Depends on #1",
        "Depends on #1 <!-- and #9 -->",
        "## Blocked by #1\nLike #9.",
        "### Depends on\n\n#1\n\n### Notes\n\n#9",
        "## Dependencies\n- Blocked by: #1\n- Blocks: #9\n- Related: #8",
        "## Dependencies\n- #1\n- #9 depends on this\n- #8 (optional)",
        "## Dependencies\n### Blocks\n- #9\n### Blocked by\n- [x] #1",
        "## Prerequisites\n- Schema migration (#1)\n  - #9 explains why",
        "## Dependencies\nThis needs the schema from #1.",
        "## Notes\nDepends on #1",
        "**Blocked by**\n- #1\n\nIt came up in #9.",
        "- Blocked by:\n  - #1\n- Related:\n  - #9",
        "This cannot start until these have landed:\n- #1\n\n#9 is similar.",
        "| | |\n|-|-|\n| **Depends on** | #1 |\n| Blocks | #9 |",
        "| Size | Blocked by |\n|-|-|\n| S | #1 |",
        "## Blocked by\n| Issue | Why |\n|-|-|\n| #1 | see #9 |",
        "> [!IMPORTANT]\n> Blocked by #1",
        "> **Depends on:** #1\n\nShow the date.",
        "> Depends on #9\n\nNo: depends on #1.",
        "\ufeff---\r\ndependsOn: '#1' # not 9\r\n---\r\n",
        "Bloqué par #1. Ne dépend pas de #9. N'est pas bloqué par #8.",
        "À faire après #1.",
        "Bloqueado por: #1\nBloquea: #9\nNo depende de #8.",
        "Hängt von #1 ab. Nicht blockiert durch #9.\nBlockiert: #8",
        "#1 に依存します。#9 には依存しない。",
        "#1 の完了後に着手",
        "被 #1 阻塞，不依赖 #9",
    ],
    (1, 2): [
        "Depends on #1 #2",
        "Depends on #1 & #2",
        "Depends on: 1, 2",
        "Depends on #1-#2",
        "Depends on both #1 and #2",
        "Depends on #1,\n#2",
        "Depends on:\n#1\n#2",
        "Depends on #1 for the schema and #2 for the client.",
        "Depends on the schema (#1) and the client (#2).",
        "Depends on: #1 (needs review), #2",
        "Blocked by: #1 — schema; #2 — client",
        "Start after #1 and #2 have merged.",
        "Depends on #1 and is blocked by #2",
        "---\ndepends_on:\n  - #1\n  - acme/shop#2\nblocks: [9]\n---\n",
        "Depende de #1 y #2",
        "**Abhängig von:** #1 und #2",
        "## Abhängigkeiten\n- #1\n- #2",
        "依存：#1、#2\nブロック：#9",
        "依赖于#1和#2",
        "## 前置任务\n- #1\n- #2",
    ],
    (): [
        "Blocked by: none (see #9)",
        "## Blocked by\nNone - can start now, unlike #9.",
        "## Dependencies\n_No response_\n## More\n#9",
        "Dependencies: N/A — #9 follows",
        "This doesn't depend on #9 or #8.",
        "No dependency on #9.",
        "It does not, in fact, depend on #9.",
        "After #9 we saw more errors.",
        "There is no need to wait for #9.",
        "It was blocked by #9.",
        "Independent of #9. Can land before #8.",
        "The bug appeared after #9 was merged.",
        "Checkout crashes after #9.",
        "Requires Python 3.12, see #9.",
        "This needs a test for #9.",
        "The price depends on the currency (#9).",
        'The page shows "blocked by #9" in red.',
        "Blocks #9. Unblocks #8. Required by #7.",
        "~~Depends on #9~~",
        "Ann wrote:\n> Depends on #9",
        "> I think that it depends on #9",
        "<blockquote>Depends on #9</blockquote>",
        "Write <code>depends on #9</code>",
        "Depends on https://example.com/docs/#9",
        "## Related\n- #9 (depends on #8)",
        "Soft dependency: #9",
    ],
}


@pytest.mark.parametrize(("body", "expected"), [(body, set(n)) for n, bodies in BLOCKERS.items() for body in bodies])
def test_blockers_are_found(body, expected):
    assert blockers(body) == expected


@pytest.mark.parametrize(
    "body",
    [
        "Blocks #2",
        "**Bloque** : #2",
        "## Blocks\n- #2",
        "This must land before #2.",
        "#2 depends on this.",
        "Prerequisite for #2",
        "---\nblocks: 2\n---\n",
        "#2 をブロックします",
    ],
)
def test_blocks_is_an_edge_the_other_way(body):
    assert edges(load(issue(1, body), issue(2))) == {(2, 1)}


LIST = "- [ ] #1\n- [ ] #2\n- [ ] #3\n\n"


@pytest.mark.parametrize(
    "body",
    [
        "- [ ] #1\n- [ ] #2 (after #1)\n- [ ] Mail (#3) — depends on #2\n- [ ] Announce after #9 lands",
        "- [ ] #1 blocks #2\n- [ ] #2\n- [ ] #3\n  - Blocked by: #2",
        "- [ ] #1\n- [ ] #2 · **Depends on:** #1\n- [ ] #3 like #9 (needs #2)",
        "| Issue | Depends on |\n|-|-|\n| #1 | — |\n| #2 | #1 |\n| #3 | #2 |",
        "| # | Issue | After |\n|-|-|-|\n| A | #1 | none |\n| B | #2 | A |\n| C | #3 | B |",
        "| # | Issue | Deps |\n|-|-|-|\n| 1 | #3 | 2 |\n| 2 | #2 | 3 |\n| 3 | #1 | |",
        "| Issue | Blocks |\n|-|-|\n| #1 | #2 |\n| #2 | #3 |\n| #3 | |",
        "## Children\n### #1\n### #2\nDepends on: #1\n### #3\nBlocked by #2",
        "## Phase 1\n- #1\n## Phase 2 (after #1)\n- #2\n## Phase 3 — needs #2\n- #3",
        "Children: #1, #2 (after #1), #3 (requires #2)",
        LIST + "Order: #1 → #2 → #3",
        LIST + "#2 depends on #1, #3 depends on #2.",
        LIST + "#1 blocks #2, which blocks #3.",
        LIST + "## Dependencies\n- #2 requires #1\n- #2 -> #3",
        '```mermaid\ngraph TD\nA["#1 (db)"] --> B[#2]\nC["#35;3"] -->|depends on| B\nA -.-> C\n```',
        "```mermaid\ngraph LR; A[#1]-->B[#2]; B -- then --> C[#3];\n```",
    ],
)
def test_an_epic_orders_its_children(body):
    epic = load(issue(EPIC, body))
    assert {n: set(leaf.needs) for n, leaf in epic.leaves.items()} == {1: set(), 2: {1}, 3: {2}}
    assert not any(leaf.outside for leaf in epic.leaves.values())


@pytest.mark.parametrize(
    "body",
    [
        "## Tasks\n- [ ] Write it\n- [ ] Test it\n- [ ] Update the guide (#9)",
        "- #9 had the same symptom",
        "## Plan\n- #9 shows how",
        "## Acceptance criteria\n- [ ] #9 no longer happens",
        f"- [ ] #{EPIC}",
    ],
)
def test_a_leaf_that_mentions_an_issue_stays_a_leaf(body):
    assert set(load(issue(LEAF, body)).leaves) == {LEAF}


@pytest.mark.parametrize("body", ["- [ ] #1\n- [ ] #2", "## Sub-issues\n- #1\n- Mail (#2)", "Children: #1, #2"])
def test_a_child_that_lists_children_is_an_umbrella(body):
    epic = load(issue(LEAF, body))
    assert set(epic.leaves) == epic.umbrellas[LEAF].leaves == {1, 2}


@pytest.mark.parametrize("opening", ["", "> [!NOTE]\n", "> **Note**\n"])
def test_a_model_quoted_in_our_own_issue_gives_nothing(opening):
    said = "> Depends on #7. Blocks #2.\n> - [ ] #8\n>\n> Files: `README.md`\n> ```mermaid\n> graph TD\n> a[#2]-->b[#1]"
    epic = load(issue(1, f"{opening}{said}\n\n{mark('audit:1')}"), issue(2))
    assert (set(epic.leaves), edges(epic), epic.leaves[1].footprint, epic.warnings) == ({1, 2}, set(), None, ())


def test_a_title_that_opens_with_a_label_announces_nothing():
    title = "Dependencies: upgrade them"
    assert not edges(load(issue(1, f"# {title}\nAs we did in #2.", title=title), issue(2)))


def test_each_edge_says_where_it_came_from():
    table = "| Issue | After |\n|-|-|\n| #1 | |\n| #2 | #1 |"
    epic = load(issue(EPIC, table), issue(1, "Blocks #2"), issue(2, "## Blocked by\n- #1", blocked_by=(1,)))
    said = f'"After" in #{EPIC}; "Blocks" in #1; native link; "Blocked by" in #2'
    assert epic.leaves[2].sources == (f"blocked by #1: {said}",)


def test_what_was_not_placed_is_warned_of():
    body = "Since #90.\n- [ ] #1\n- [ ] Tell support\n- [ ] Backend\n  - [ ] #2\n\n#1 matters most."
    leaf = f"Part of #{EPIC}. Not blocked by #7. Like #2.\n\n> It came with #8\n\n- [ ] Write a test"
    assert load(issue(EPIC, body), issue(1, leaf), issue(2, "From #6", state="closed")).warnings == (
        "#1 mentions #2, #8: read as neither child nor blocker",
        f"#{EPIC} mentions #90: read as neither child nor blocker",
        f'#{EPIC} has a checkbox without an issue, which nothing will do: "Tell support"',
    )
