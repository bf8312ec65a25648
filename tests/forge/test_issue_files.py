"""Issue files as people write and save them."""

import pytest

from orchestrator.core.errors import UsageError
from orchestrator.core.issues import Issue
from orchestrator.forge.local.issue_file import IssueFile

PLAIN = "---\ntitle: Café\nparent: 1\nblocked_by: [12]\nfiles: [src/a.py]\nsize: large\n---\nDo it.\n\nWell.\n"
MEANT = Issue(2, "Café", "Do it.\n\nWell.\n", parent=1, blocked_by=(12,), files=("src/a.py",), size="large")
SAVED = {
    "plain": PLAIN.encode(),
    "BOM": PLAIN.encode("utf-8-sig"),
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "BOM and CRLF": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "blank first line": b"\n" + PLAIN.encode(),
    "hashes": PLAIN.replace("parent: 1", "parent: #1").replace("[12]", "[#12]").encode(),
    "single values": PLAIN.replace("[12]", "'#12'").replace("[src/a.py]", "src/a.py").encode(),
    "block lists": PLAIN.replace("[12]", "\n\t- #12  # the parser").replace("[src/a.py]", "\n- src/a.py").encode(),
    "spellings": PLAIN.replace("blocked_by", "Blocked-By").replace("large", "Large").encode(),
    "own repository": PLAIN.replace("[12]", "Acme/Shop#12, https://github.com/acme/shop/issues/12").encode(),
}


@pytest.fixture
def file(tmp_path):
    def make(content):
        (tmp_path / "2.md").write_bytes(content if isinstance(content, bytes) else content.encode())
        return IssueFile(tmp_path / "2.md")

    return make


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_the_same_and_closing_only_adds_a_line(file, way):
    assert file(SAVED[way]).issue("acme/shop") == MEANT
    closed = file(SAVED[way]).with_state("closed")
    assert file(closed).issue("acme/shop").state == "closed"
    line = "state: closed\r\n" if "CRLF" in way else "state: closed\n"
    assert closed.replace(line.encode("utf-16-le" if way == "UTF-16" else "utf-8"), b"") == SAVED[way]


@pytest.mark.parametrize(
    ("front", "field", "value"),
    [
        ("files: *.py", "files", ("*.py",)),
        ("files: src/{a,b}.py, **/c.py", "files", ("src/{a,b}.py", "**/c.py")),
        ("title: Undo #12", "title", "Undo #12"),
        ("title: 1.10", "title", "1.10"),
        ("blocked_by: #3 #4", "blocked_by", (3, 4)),
        ("blocked_by: none", "blocked_by", ()),
        ("blocked_by: acme/lib#3", "foreign_blockers", ("acme/lib#3",)),
        ("state: closed\nstate_reason: not planned", "state", "not_planned"),
        ("depends_on: [#3]", "body", "---\ndepends_on: [#3]\n---\n"),
    ],
)
def test_values_that_yaml_would_misread_are_read_as_meant(file, front, field, value):
    assert getattr(file(f"---\n{front}\n---\n").issue("acme/shop"), field) == value


@pytest.mark.parametrize(
    "text",
    ["# Title\nBody", "---\n---\nBody", "---\n{title: T}\n---\n", "---\nstate:\n---\n", "---\n  size: small\n---"],
)
def test_any_front_matter_or_none_can_be_closed_and_reopened(file, text):
    before = file(text).issue(None)
    closed = file(file(text).with_state("closed"))
    assert closed.issue(None).state == "closed"
    assert file(closed.with_state("open")).issue(None) == before


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "is empty"),
        ("---\ntitle: T\n", "never closed"),
        ("---\nsize: small\ntitle: Fix: it\n---\n", "not YAML at line 3"),
        ("---\n- a\n---\n", "not a list of `key: value`"),
        ("---\nparent: 1\nparent: 2\n---\n", "`parent` is given twice"),
        ("---\nparent: [1, 2]\n---\n", "`parent` must be one issue"),
        ("---\nblocked_by: soon\n---\n", "not `soon`"),
        ("---\nblokced_by: 3\n---\n", "unknown key `blokced_by`"),
        ("---\nsize: huge\n---\n", "takes small, large, not `huge`"),
        ("---\nfiles: {a: b}\n---\n", "one value or a plain list"),
        (b"---\ntitle: Caf\xe9\n---\n", "line 2 is not UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(file, content, said):
    with pytest.raises(UsageError) as caught:
        file(content).issue(None)
    assert "2.md: " in caught.value.message and said in caught.value.message and caught.value.hint
