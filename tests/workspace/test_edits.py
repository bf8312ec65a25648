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


@pytest.mark.parametrize("place", ["info", "home", "setting"])
def test_attributes_outside_the_tree_make_no_edit_either(bench, place, tmp_path, monkeypatch):
    bench.commit({"old.bat": b"one\r\n"})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    folder = {"info": bench.root / ".git/info", "home": tmp_path / "settings/git", "setting": tmp_path}[place]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "attributes").write_text("*.bat text eol=lf\n")
    if place == "setting":
        git(bench.root, "config", "core.attributesFile", str(folder / "attributes"))
    bench.configure()
    assert bench.edit("touch old.bat") == []


def clone_partly(bench, folder, left_out="blob:none"):
    bench.commit({"a.txt": "2\n"})
    git(bench.root, "config", "uploadpack.allowFilter", "true")
    git(folder, "clone", f"--filter={left_out}", "-c", "maintenance.auto=false", bench.root.as_uri(), "partial")
    bench.root = folder / "partial"


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
@pytest.mark.parametrize("is_repacked", [False, True])
def test_a_partial_clone_fetches_old_content_or_says_that_it_cannot(bench, bwrap, tmp_path, left_out, is_repacked):
    clone_partly(bench, tmp_path, left_out)
    bench.configure()
    assert bench.run("git log -p").ok
    bench.configure("required")
    remedy = bench.advice("git log -p").split("`")[1]
    git(bench.root, *remedy.split()[1:])
    if is_repacked:
        git(bench.root, "gc")
    assert bench.run("git log -p").ok
    assert bench.run("git log -p", use="gates").ok


def test_a_shallow_clone_says_how_to_get_the_commits_that_a_command_lacks(bench, bwrap, tmp_path):
    bench.commit({"a.txt": "2\n"})
    git(tmp_path, "clone", "--depth=1", bench.root.as_uri(), "shallow")
    bench.root = tmp_path / "shallow"
    bench.configure("required")
    remedy = bench.advice("git show HEAD~1:a.txt").split("`")[1]
    git(bench.root, *remedy.split()[1:])
    assert bench.run("git show HEAD~1:a.txt").ok


def test_old_content_that_the_user_has_looked_at_since_reaches_the_sandbox(bench, bwrap, tmp_path):
    clone_partly(bench, tmp_path)
    bench.configure("required")
    assert not bench.run("git log -p").ok
    bench.commit({"a.txt": "3\n"})
    assert not bench.run("git log -p").ok
    git(bench.root, "log", "-p")
    assert bench.run("git log -p").ok


def test_a_partial_clones_history_is_not_packed_again_for_a_new_commit_or_a_repack(bench, bwrap, tmp_path):
    clone_partly(bench, tmp_path)
    bench.configure("required")
    assert bench.run("true").ok
    (first,) = bench.state.glob("**/chain-000-*.pack")
    held = tmp_path / "held.pack"
    held.hardlink_to(first)
    bench.commit({"a.txt": "3\n"})
    git(bench.root, "gc")
    assert bench.run("true").ok
    assert first.samefile(held)


@pytest.mark.parametrize(
    "name",
    ["a.txt.bak", "a.txt~", "a.txt-e", "a_old.txt", "src/b.txt.rej", "src/.b.txt.swp", "scratch.py", "tmp/x"],
)
def test_litter_is_listed_and_not_committed_unless_the_footprint_names_it(bench, name):
    command = f"mkdir -p tmp; echo 2 >> a.txt; touch {name}; git add -A"
    edits = bench.edits(command, "**/*")
    assert bench.git.changed(bench.head, edits.tree) == ["a.txt"]
    assert edits.left_out == name
    assert name in bench.git.changed(bench.head, bench.edits(command, name).tree)


@pytest.mark.parametrize(
    ("name", "mention"),
    [("src/debug.py", ""), ("debug.py", "import debug"), ("src/in.orig", "open(in.orig)"), ("testdata/x.rej", "")],
)
def test_a_file_that_only_looks_like_litter_is_committed(bench, name, mention):
    assert name in bench.edit(f"mkdir -p testdata; touch {name}; echo '{mention}' >> a.txt")


@pytest.mark.parametrize("target", ["/etc/hostname", "$PWD/a.txt", "../../x", "../.git/config", "../x.log/hostname"])
def test_a_link_that_leads_out_is_listed_or_stops_the_leaf_that_needs_it(bench, target):
    command = f"ln -s /etc x.log; ln -s ../a.txt src/inside; ln -sf {target} src/"
    edits = bench.edits(command + "out")
    assert bench.git.changed(bench.head, edits.tree) == ["src/inside"]
    assert "src/out" in edits.left_out
    assert "`src/b.txt` is a link that leads out" in bench.edits(command + "b.txt").refusal


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ("chmod +x a.txt", {"a.txt": "100755"}),
        ("git update-index --chmod=+x a.txt; git commit -qm x", {"a.txt": "100755"}),
        ("touch run; git add --chmod=+x run", {"run": "100755"}),
        ("git mv a.txt A.txt", {"A.txt": "100644", "a.txt": ""}),
        ("mv a.txt A.txt", {"A.txt": "100644", "a.txt": ""}),
        ("touch x.log y.log; git add -f x.log", {"x.log": "100644"}),
        ("git rm -q --cached a.txt", {"a.txt": ""}),
        ("echo a.* >> .gitignore; git rm -q --cached a.txt; git commit -qam x", {".gitignore": "100644", "a.txt": ""}),
        ("rm link; echo text > link", {"link": "100644"}),
        ("printf 'a\\r\\n' > a.txt", {"a.txt": "100644"}),
        ("git sparse-checkout set --no-cone /src", {}),
        ("git reset -q HEAD~", {}),
    ],
)
def test_what_the_author_did_through_git_is_committed_whatever_the_clones_settings(bench, command, changed):
    (bench.root / "link").symlink_to("a.txt")
    git(bench.root, "add", "link")
    bench.commit({"c.txt": "c\n"})
    awkward = {"fileMode": "false", "ignoreCase": "true", "symlinks": "false", "autocrlf": "true", "safecrlf": "true"}
    for key, value in (awkward | {"sparseCheckout": "true"}).items():
        git(bench.root, "config", f"core.{key}", value)
    bench.configure()
    paths = bench.edit(f"set -e; {command}")
    assert {path: bench.git.entries(bench.tree).get(path, "")[:6] for path in paths} == changed
