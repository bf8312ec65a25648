"""Footprints and sizes as people write them. The variants are model-labelled."""

import pytest

from orchestrator.core.errors import UsageError
from orchestrator.core.settings import LeafSettings
from tests.planning.epics import EPIC, LEAF, files, issue, load

CARD, WALLET, NEW = "src/shop/pay/card.py", "src/shop/pay/wallet.py", "src/shop/pay/cash.py"
MAIL = "src/shop/mail/templates/"

FILES = {
    (CARD,): [
        f"File: {CARD}",
        f"**Affected files**\n\n1. **{CARD}** — mirror what `wallet.py` does",
        f"### Files likely touched\n- [ ] `{CARD}`: use `os.path`, `json.loads` and `/api/pay`",
        f"## Files\n```\n{CARD}  # the handler\n```",
        f"## Files\n- {CARD}\n- {WALLET} (do not modify)\n- ~~README.md~~",
        f"## Files\n- {CARD}\n### Do not touch\n- {WALLET}",
        f"## Files\n- {CARD}\n\nThe crash shows in `wallet.py`.",
        f"Change these files:\n- /{CARD}\n\nDo not touch these:\n- {WALLET}",
        f"| Path | Action |\n|-|-|\n| {CARD} | edit |\n| {WALLET} | no change |",
        f"| Change | File |\n|-|-|\n| Retry | `{CARD}` |",
        f"---\ntouches: [{CARD}]\n---\n",
        f"Fix ({CARD}:10:4).",
        f"Fix `{CARD}::Card::charge`",
        f"Fix {CARD}#L3-L9",
        "Fix src\\shop\\pay\\card.py",
        "Fix `shop.pay.card`",
        "Fix shop/pay/card.py and/or the CI/CD job, e.g. on Node.js 20.1.",
        f"[here](https://github.com/acme/shop/blob/fix/pay/{CARD}?plain=1#L4)",
        f"Fix [the card]({CARD}), as https://github.com/acme/other/blob/main/README.md says.",
        "Fix card.py but don't touch wallet.py or retry.py.",
        "Fix `card.py` without changing `wallet.py`.",
        "Fix `card.py` and leave `wallet.py` alone.",
        "Do not edit `wallet.py`. Fix `card.py`.",
        "Fix `card.py`. `wallet.py` and `retry.py` must not be changed.",
        "Fix `card.py`, following the pattern in `wallet.py`. See `docs/payments.md`.",
        "Fix `card.py`, then run `pytest tests/test_card.py`. The tests and docs are fine.",
        "Fix `card.py`.\n\n> It is in wallet.py\n\n<!-- README.md -->\n```\nretry.py\n```",
        "Fix `card.py`; it reads /etc/hosts and ../x.py.",
        "Run pytest tests/test_card.py and fix card.py; `money.py` is unaffected.",
        "Corriger `card.py`. Ne pas modifier `wallet.py`.",
        f"## Archivos afectados\n- {CARD}\n## No tocar\n- {WALLET}",
        f"Betroffene Dateien: {CARD}",
        f"## 変更ファイル\n- {CARD}",
        "修改card.py，不要修改wallet.py",
    ],
    (CARD, WALLET): [
        f"Files: {CARD} (the bug), {WALLET}",
        "Files: src/shop/pay/{card,wallet}.py",
        "Touches `pay/{card, wallet}.py`",
        f"Files: `{CARD}`\n\nAlso update `wallet.py`.",
        f"## Files\n{CARD}\n{WALLET}",
    ],
    (CARD, NEW): [
        "Rename `card.py` to `cash.py`.",
        f"## Files\n- `{CARD}` → `{NEW}`",
        "## Files\n- Modify: `pay/card.py`\n- New: `pay/cash.py`",
        f"Move the cash code from {CARD} into {NEW}.",
    ],
    ("src/shop/pay/__init__.py",): ["Export it in src/shop/pay/__init__.py"],
    (f"{MAIL}receipt.html", f"{MAIL}welcome.html"): [
        "Files: src/**/*.html",
        "Restyle `templates/*.html`",
        "All `*.html`",
    ],
    ("docs/payments.md", "docs/setup.md"): ["Proofread docs/", "## Files\n- docs", "Files: docs/*.md, docs/*.rst"],
    ("go.mod", "scripts/deploy", ".env.example"): ["## Files\n- go.mod\n- `scripts/deploy`\n- `.env.example`"],
    ("Makefile", ".gitignore"): ["Add a target to the Makefile and a line to .gitignore."],
    ("CHANGELOG.md", "tools/new/check.sh"): ["## New files\n- CHANGELOG.md\n- tools/new/check.sh"],
    (): [
        "Make it faster.",
        "Files: none",
        "## Files\nTBD",
        "Use `requests.get` on example.com/a.html, 1/2 of the time",
    ],
}


@pytest.mark.parametrize(
    ("body", "expected"), [(body, set(names)) for names, bodies in FILES.items() for body in bodies]
)
def test_files_are_found(body, expected):
    assert files(body) == expected


def test_a_name_that_fits_several_files_holds_them_all_and_warns():
    epic = load(issue(LEAF, "Fix `models.py`."))
    assert epic.leaves[LEAF].footprint.files == ["src/shop/cart/models.py", "src/shop/pay/models.py"]
    assert epic.warnings == (f"#{LEAF}: models.py fits 2 paths, so it holds them all",)


def test_a_package_relative_glob_holds_only_its_own_folder():
    assert load(issue(LEAF, "Files: `pay/*.py`")).leaves[LEAF].footprint.patterns == ("src/shop/pay/*.py",)


def test_a_name_that_fits_too_many_files_is_left_to_the_scout():
    epic = load(issue(LEAF, "Fix `mod.rs`."), tree=[f"src/{n}/mod.rs" for n in range(20)])
    assert epic.leaves[LEAF].footprint is None
    assert "left out" in epic.warnings[0]


def test_a_listed_file_outside_the_repository_is_refused_unless_overridden_or_closed():
    body = "## Files\n- ../other/a.py"
    with pytest.raises(UsageError, match=f"#{LEAF}: .* leaves the repository"):
        load(issue(LEAF, body))
    assert load(issue(LEAF, body), overrides={LEAF: LeafSettings(files=(CARD,))}).leaves[LEAF].footprint.files == [CARD]
    assert load(issue(LEAF, body, state="closed")).leaves[LEAF].footprint is None


def test_a_footprint_says_where_it_came_from():
    epic = load(
        issue(1, f"## Files to change\n- {CARD}", files=("README.md",)),
        issue(2, title="Fix wallet.py"),
        issue(3, "Fix card.py", files=("README.md",)),
        issue(4, "Fix card.py"),
        overrides={4: LeafSettings(files=("Makefile",))},
    )
    assert [(leaf.footprint.files, leaf.files_source) for leaf in epic.leaves.values()] == [
        (["README.md", CARD], 'the front matter and "Files to change"'),
        ([WALLET], "the text"),
        (["README.md"], "the front matter"),
        (["Makefile"], "the settings"),
    ]


def test_an_epics_table_gives_its_children_files_and_sizes():
    table = f"| Issue | Size | Files |\n|-|-|-|\n| #1 | XL | {CARD} |\n| #2 | L | `wallet.py` |"
    epic = load(issue(EPIC, table), issue(2, "Size: S"))
    assert [(leaf.size, leaf.footprint.files) for leaf in epic.leaves.values()] == [
        ("large", [CARD]),
        ("small", [WALLET]),
    ]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        *(({"labels": ("bug", name)}, "large") for name in ("size:L", "size/XL", "Size: Large", "effort-high", "XL")),
        *(({"labels": (name,)}, "small") for name in ("size:S", "size/XS", "size: M")),
        ({"labels": ("priority:high", "size:unknown", "l10n")}, None),
        ({"body": "**Epic:** #9 · **Size:** L"}, "large"),
        ({"body": "### Size\n\nLarge (a week)"}, "large"),
        ({"body": "The size is large."}, None),
        ({"body": "Size: L", "labels": ("size:S",)}, "small"),
        ({"size": "large", "labels": ("size:S",)}, "large"),
    ],
)
def test_size_is_read(fields, expected):
    leaf = load(issue(LEAF, **fields)).leaves[LEAF]
    assert (leaf.size, leaf.size_declared) == (expected or "small", expected is not None)
