"""What the content at the head says of a landing, however it got that way."""

import os
from textwrap import indent

import pytest

from orchestrator.git.repository import Git
from orchestrator.tracking import effect_cache
from orchestrator.tracking.history import History
from tests.support.repos import commit, write
from tests.tracking.test_history import FILLER, Branch

OLD = f"def price(order):\n    return order.total\n{FILLER}"
NEW = OLD.replace("order.total", "order.total + order.tax")
CHECK = "def check(order):\n    assert order.tax >= 0\n    assert order.lines\n"
TAXED = "return order.total + tax(order)"
ODD = 'an "odd" name\té.txt'


def kind(branch, originals=(), cache_file=None):
    history, head = History(Git(branch.repo), cache_file), branch.git("rev-parse", "HEAD")
    history.know_originals(dict(originals))
    landing = history.landing(head, 2, bool)
    history.save(head)
    return landing.kind


@pytest.fixture
def branch(tmp_path):
    made = Branch(tmp_path)
    commit(made.repo, {"a.py": OLD, "b.py": FILLER, "logo.png": b"\0old", ODD: "one\n"})
    made.git("branch", "--force", "main")
    return made


FIX, ADDITION, DELETION = {"a.py": NEW}, {"b.py": FILLER + CHECK}, {"b.py": FILLER.replace("line 4\n", "")}
SWAPPED = FILLER.replace("line 4\nline 5\n", "line 5\nline 4\n")
SWAP = {"b.py": SWAPPED}
# The leaf's change, the commits that people made after it, and what follows.
TABLE = {
    "other lines are edited": (FIX, [{"a.py": f"import tax\n{NEW}more\n"}], "landed"),
    "its line is rewritten": (FIX, [{"a.py": NEW.replace("order.tax", "tax(order)")}], "landed"),
    "its file is given other line ends": (FIX, [{"a.py": NEW.replace("\n", "\r\n")}], "landed"),
    "its file is renamed": (FIX, [{"a.py": None, "c.py": NEW}], "landed"),
    "its file is renamed twice, and its line rewritten": (
        FIX,
        [
            {"a.py": None, "c.py": NEW},
            {"c.py": NEW.replace("+ order.tax", "+ tax")},
            {"c.py": None, "d.py": NEW.replace("+ order.tax", "+ tax")},
        ],
        "landed",
    ),
    "its lines move to another file": (
        ADDITION,
        [{"b.py": FILLER, "a.py": OLD + CHECK.replace("    ", "\t")}],
        "landed",
    ),
    "its lines move up": (ADDITION, [{"b.py": CHECK + FILLER}], "landed"),
    "its new file is merged into another": ({"c.py": CHECK}, [{"c.py": None, "a.py": OLD + CHECK}], "landed"),
    "it is undone and brought back": (FIX, [{"a.py": OLD}, {"a.py": NEW + "more\n"}], "landed"),
    "one of its files is deleted whole": (FIX | ADDITION, [{"b.py": None}], "landed"),
    "its picture is drawn again": ({"logo.png": b"\0new"}, [{"logo.png": b"\0newer"}], "landed"),
    "it is undone among other edits": (FIX, [{"a.py": OLD + "more\n", "b.py": "other\n"}], "undone"),
    "it is undone, and then the old line is edited": (
        FIX,
        [{"a.py": OLD}, {"a.py": OLD.replace("total", "total * 2")}],
        "undone",
    ),
    "it is undone, and then its place is taken": (
        ADDITION,
        [{"b.py": FILLER}, {"b.py": FILLER + "assert order\n"}],
        "undone",
    ),
    "it is undone after a rename": (FIX, [{"a.py": None, "c.py": NEW}, {"c.py": OLD}], "undone"),
    "it is undone after a rewrite": (FIX, [{"a.py": NEW.replace("order.tax", "tax(order)")}, {"a.py": OLD}], "undone"),
    "it is moved, and then removed": (ADDITION, [{"b.py": FILLER, "a.py": OLD + CHECK}, {"a.py": OLD}], "undone"),
    "its deletion is undone": (DELETION, [{"b.py": f"top\n{FILLER}"}], "undone"),
    "its deletion is undone, and the file reformatted": (
        DELETION,
        [{"b.py": FILLER}, {"b.py": FILLER.replace("\n", ";\r\n")}],
        "undone",
    ),
    "the line that it deleted is back, indented": (
        DELETION,
        [{"b.py": FILLER.replace("line 4", "  line 4")}],
        "undone",
    ),
    "its deletion stays, and the file is reformatted": (DELETION, [{"b.py": indent(DELETION["b.py"], " ")}], "landed"),
    "its deleted file is back": ({"b.py": None}, [{"b.py": FILLER}], "undone"),
    "its new file is deleted": ({"c.py": CHECK}, [{"c.py": None}], "undone"),
    "its rename is undone": ({"b.py": None, "c.py": FILLER}, [{"c.py": None, "b.py": FILLER}], "undone"),
    "its move is undone": ({"a.py": FILLER, "c.py": OLD.replace(FILLER, "")}, [{"c.py": None, "a.py": OLD}], "undone"),
    "its picture is as before": ({"logo.png": b"\0new"}, [{"logo.png": b"\0old"}], "undone"),
    "its oddly named file is as before": ({ODD: "two\n"}, [{ODD: "one\nmore\n"}], "undone"),
    "one of its two files is as before": (FIX | ADDITION, [{"a.py": OLD}], "unclear"),
    "one of its lines is removed": (
        ADDITION,
        [{"b.py": FILLER + CHECK.replace("    assert order.lines\n", "")}],
        "unclear",
    ),
    "a note takes the place of its lines": (ADDITION, [{"b.py": FILLER + "# Backed out.\n"}], "unclear"),
    "the old line is back with a note": (FIX, [{"a.py": OLD.replace("total", "total  # As it was.")}], "unclear"),
    "its line is commented out": (FIX, [{"a.py": NEW.replace("return", "# return")}], "unclear"),
    "its lines are commented out": (ADDITION, [{"b.py": FILLER + indent(CHECK, "// ")}], "unclear"),
    "one line is commented out, and the others are indented": (
        ADDITION,
        [{"b.py": FILLER + indent(CHECK, "  ").replace("assert order.lines", "# assert order.lines")}],
        "unclear",
    ),
    "a note in its words takes its place": (
        ADDITION,
        [{"b.py": FILLER + "# We no longer check or assert order.tax and order.lines.\n"}],
        "unclear",
    ),
    "a block comment is put around its lines": (ADDITION, [{"b.py": f"{FILLER}/*\n{CHECK}*/\n"}], "unclear"),
    "its lines are put in a string": (ADDITION, [{"b.py": f"'''\n{FILLER}{CHECK}'''\n"}], "unclear"),
    "a block comment is put beside its lines": (ADDITION, [{"b.py": f"/*\n{FILLER}*/\n{CHECK}"}], "landed"),
    "it is commented out and in again": (ADDITION, [{"b.py": FILLER + indent(CHECK, "# ")}, ADDITION], "landed"),
    "its line is rewritten, and kept as a comment": (
        FIX,
        [{"a.py": NEW.replace("return order.total + order.tax", "# return order.total + order.tax\n    " + TAXED)}],
        "landed",
    ),
    "the lines that it swapped are swapped back": (SWAP, [{"b.py": FILLER}], "undone"),
    "they are swapped back among other edits": (SWAP, [{"b.py": f"top\n{FILLER}"}], "undone"),
    "they stay swapped among other edits": (SWAP, [{"b.py": f"top\n{SWAPPED}"}], "landed"),
    "it is undone, and a backup keeps it": (ADDITION, [{"b.py": FILLER, "b.py.orig": FILLER + CHECK}], "unclear"),
    "it is undone, and a note quotes it": (ADDITION, [{"b.py": FILLER, "NOTES.md": f"Out:\n{CHECK}"}], "unclear"),
    "its file is given another extension": (ADDITION, [{"b.py": None, "b.pyx": FILLER + CHECK}], "landed"),
    "a name in its line is changed": (FIX, [{"a.py": NEW.replace("order", "cart")}], "landed"),
    "a name in its line is changed, and then it is undone": (
        FIX,
        [{"a.py": NEW.replace("order", "cart")}, {"a.py": OLD.replace("order", "cart")}],
        "unclear",
    ),
    "its line with no word is removed": ({"b.py": FILLER + "}\n"}, [{"b.py": f"top\n{FILLER}"}], "undone"),
    "its line with no word stays": ({"b.py": FILLER + "}\n"}, [{"b.py": f"top\n{FILLER}}}\n"}], "landed"),
    "its only file is deleted whole": (FIX, [{"a.py": None}], "unclear"),
}


@pytest.mark.parametrize("case", TABLE)
def test_the_content_decides(branch, case):
    change, later, expected = TABLE[case]
    branch.land(2, change)
    for files in later:
        commit(branch.repo, files)
    assert kind(branch) == expected


def test_a_mode_that_is_set_back_is_undone(branch):
    for mode in (0o755, 0o644):
        os.chmod(branch.repo / "a.py", mode)
        branch.git("add", "a.py")
        if mode == 0o755:
            branch.land(2, {})
    commit(branch.repo, {"a.py": OLD + "more\n"})
    assert kind(branch) == "undone"


def test_a_revert_that_was_amended_to_undo_nothing_undoes_nothing(branch):
    branch.revert(branch.land(2, FIX))
    write(branch.repo, FIX | {"b.py": "other\n"})
    branch.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    assert kind(branch) == "landed"


@pytest.mark.parametrize("how", [["-X", "theirs"], ["-X", "ours"]], ids=" ".join)
def test_a_merge_that_takes_the_other_side_undoes_it_though_that_side_looks_like_a_rewrite(branch, how):
    branch.land(2, FIX)
    branch.git("switch", "--quiet", "main")
    commit(branch.repo, {"a.py": OLD.replace("order.total", "order.total + order.fee")})
    if "theirs" in how:
        branch.git("switch", "--quiet", "target")
    branch.git("merge", "--quiet", "--no-edit", *how, "main" if "theirs" in how else "target")
    assert kind(branch) == "undone"


def test_a_merge_that_combines_both_sides_keeps_it(branch):
    branch.land(2, FIX)
    branch.git("switch", "--quiet", "main")
    commit(branch.repo, {"a.py": OLD.replace("order.total", "order.total + order.fee")})
    branch.git("merge", "--quiet", "--no-commit", "-X", "ours", "target")
    commit(branch.repo, {"a.py": NEW.replace("order.tax", "order.tax + order.fee")})
    assert kind(branch) == "landed"


@pytest.mark.parametrize(
    ("files", "expected"),
    [({"a.py": OLD}, "unclear"), ({"a.py": NEW.replace("order.tax", "tax(order)")}, "landed")],
    ids=["half is left", "a line is rewritten"],
)
def test_an_amended_landing_is_compared_with_what_was_cleared(branch, files, expected):
    original = branch.land(2, FIX | ADDITION)
    write(branch.repo, files)
    branch.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    assert kind(branch, {2: original}) == expected


def test_half_of_a_landing_that_is_picked_after_its_revert_is_not_the_landing(branch):
    landed = branch.land(2, FIX | ADDITION)
    branch.revert(landed)
    branch.git("cherry-pick", landed)
    write(branch.repo, {"a.py": OLD})
    branch.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    assert kind(branch) == "unclear"


def test_a_later_leaf_may_remove_its_lines_but_not_a_persons_amend_of_that_leaf(branch):
    branch.land(2, ADDITION)
    branch.land(3, {"b.py": FILLER})
    assert kind(branch) == "landed"

    branch.git("reset", "--quiet", "--hard", "HEAD^")
    original = branch.land(3, FIX)
    write(branch.repo, {"b.py": FILLER})
    branch.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    assert kind(branch, {3: original}) == "undone"


@pytest.mark.parametrize(
    ("change", "later"), [(SWAP, FILLER), (ADDITION, f"{FILLER}/*\n{CHECK}*/\n")], ids=["moved", "commented"]
)
def test_a_later_leaf_may_move_its_lines_back_or_comment_them_out(branch, change, later):
    branch.land(2, change)
    branch.land(3, {"b.py": later})
    assert kind(branch) == "landed"


def test_an_answer_is_kept_until_one_of_its_files_changes(branch, tmp_path, monkeypatch):
    read, real = [], effect_cache.effect_at
    monkeypatch.setattr(effect_cache, "effect_at", lambda *args: read.append(args) or real(*args))
    cache_file = tmp_path / "effects" / "epic-1.json"
    branch.land(2, FIX)
    commit(branch.repo, {"a.py": NEW.replace("order.tax", "tax(order)")})
    assert [kind(branch, cache_file=cache_file) for _ in range(2)] == ["landed", "landed"]
    commit(branch.repo, {"b.py": "other\n"})
    assert kind(branch, cache_file=cache_file) == "landed"
    assert len(read) == 1

    commit(branch.repo, {"a.py": OLD})
    assert kind(branch, cache_file=cache_file) == "undone"
