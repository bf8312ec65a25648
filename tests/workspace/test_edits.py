import pytest

from tests.support.repos import git, write

MAKE = "mkdir -p web/deps; echo x | tee web/page.ts web/deps/util.ts x.log"


@pytest.mark.parametrize(
    ("named", "committed", "left_out"),
    [
        ([], [], "web/deps/util.ts, x.log"),
        (["web/**/*", "**/*.ts"], [], "web/deps/util.ts, x.log"),
        (["web/deps/util.ts"], ["web/deps/util.ts"], "x.log"),
        (["web/deps/**/*", "*.log"], ["web/deps/util.ts", "x.log"], ""),
    ],
)
def test_an_ignored_file_is_committed_if_the_footprint_spells_it_out_and_else_listed(bench, named, committed, left_out):
    edits = bench.edits(MAKE, *named)
    assert bench.git.changed(bench.head, edits.tree) == sorted(["web/page.ts", *committed])
    assert edits.left_out == left_out


def test_many_ignored_files_are_listed_briefly_and_caches_not_at_all(bench):
    edits = bench.edits(
        "mkdir deps src/__pycache__; touch src/__pycache__/b.pyc $(seq -f deps/%g 50) $(seq -f x%g.log 9)"
    )
    assert edits.left_out == "deps/ (50 files), x1.log, x2.log, x3.log, x4.log, x5.log, x6.log, x7.log and 2 more"


def test_a_file_that_setup_made_counts_only_once_it_is_edited(bench):
    bench.configure(workspace={"setup": ["echo made > uv.lock"]})
    assert bench.edits("true", "uv.lock").tree == bench.git.tree(bench.head)
    assert bench.edits("echo more >> uv.lock").left_out == "uv.lock"
    assert bench.git.read(bench.edits("echo more >> uv.lock", "uv.lock").tree, "uv.lock") == b"made\nmore\n"


def test_a_copy_never_lands_though_the_footprint_names_it(bench):
    write(bench.root, {".env": "KEY=1\n"})
    bench.configure(workspace={"copy": [".env"]})
    edits = bench.edits("echo 2 >> .env", ".env")
    assert edits.refusal == "`.env` is a file of `[workspace] copy`, which never lands"
    assert edits.tree == bench.git.tree(bench.head)


@pytest.mark.parametrize("attribute", ["text eol=crlf", "text eol=lf", "filter=upper"])
def test_a_file_committed_before_its_attributes_is_changed_only_by_an_edit(bench, attribute):
    git(bench.root, "config", "filter.upper.clean", "tr a-z A-Z")
    bench.commit({"old.bat": b"one\r\n"})
    bench.commit({".gitattributes": f"*.bat {attribute}\n"})
    bench.configure()
    assert bench.edit("touch old.bat") == []
    assert bench.edit("chmod +x old.bat") == ["old.bat"]
    assert bench.edit("echo two >> old.bat") == ["old.bat"]


def test_a_partial_clone_fetches_old_content_or_says_that_it_cannot(bench, bwrap, tmp_path):
    bench.commit({"a.txt": "2\n"})
    git(bench.root, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", bench.root.as_uri(), "partial")
    bench.root = tmp_path / "partial"
    bench.configure()
    assert bench.run("git log -p").ok
    bench.configure("required")
    remedy = bench.advice("git log -p").split("`")[1]
    git(bench.root, *remedy.split()[1:])
    assert bench.run("git log -p").ok
