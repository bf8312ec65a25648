import json

from orchestrator.review import inspection
from tests.support.repos import git

WORKFLOW = "on: push\njobs:\n  test: {runs-on: any}\n"


def baseline(count, sample):
    return json.dumps({"version": 1, "files": {"a.py": {"sample": sample, "violations": {"rule": count}}}})


def cautions(bench, before, after):
    return inspection.cautions(bench.project, bench.git, bench.commit(before), bench.commit(after))


def test_protected_paths_are_files_folders_and_globs(bench):
    covered = ["orchestrator.toml", "Orchestrator.TOML", ".orchestrator", ".orchestrator/prompts/review.md"]
    assert inspection.protected(bench.project, [*covered, "docs/orchestrator.toml", ".orchestrator2/x"]) == covered
    bench.configure(protected_paths=["./deploy", "**/*.{pem,key}"])
    paths = ["deploy/a/b", "x/y.key", "deployed", "orchestrator.toml"]
    assert inspection.protected(bench.project, paths) == paths[:2]


def test_weakened_checks_are_pointed_out(bench):
    before = {
        "tests/test_a.py": "def test_a(): ...\n",
        "tests/test_b.py": "def test_b(): ...\ndef test_c(): ...\n",
        "web/x.test.js": "it('adds', f)\n",
        ".orchestrator/baseline.json": baseline(1, "x"),
    }
    after = {
        "tests/test_a.py": None,
        "tests/test_b.py": "@pytest.mark.skip\ndef test_b(): ...\n",
        "web/x.test.js": "it.skip('adds', f)\n",
        ".orchestrator/baseline.json": baseline(2, "x"),
        ".github/workflows/ci.yml": WORKFLOW,
    }
    assert cautions(bench, before, after) == [
        "The CI file `.github/workflows/ci.yml` is changed.",
        "The baseline `.orchestrator/baseline.json` accepts something that it did not before.",
        "The test file `tests/test_a.py` is deleted.",
        "`tests/test_b.py` loses 1 of its tests: `test_c`.",
        "`tests/test_b.py` skips tests in 1 more place.",
        "`web/x.test.js` skips tests in 1 more place.",
    ]


def test_moved_tests_and_a_shrunk_baseline_raise_no_caution(bench):
    test = "def test_a(): ...\n"
    before = {"tests/test_a.py": test, ".orchestrator/baseline.json": baseline(2, "x")}
    after = {"tests/test_a.py": None, "tests/test_z.py": test, ".orchestrator/baseline.json": baseline(1, "y")}
    assert cautions(bench, before, after) == []


def test_only_changed_workflows_that_do_not_parse_are_broken(bench):
    before = {"old.yml": "{", "gone.yml": WORKFLOW, "empty.yaml": WORKFLOW}
    base = bench.commit({f".github/workflows/{name}": text for name, text in before.items()})
    files = {"gone.yml": None, "good.yml": WORKFLOW, "bad.yml": "on: [push\n", "empty.yaml": ""}
    head = bench.commit({f".github/workflows/{name}": text for name, text in files.items()})
    found = inspection.broken_workflows(bench.git, base, head)
    assert [sentence.split("`")[1] for sentence in found] == [
        ".github/workflows/bad.yml",
        ".github/workflows/empty.yaml",
    ]


def test_binary_and_protected_conflicts_need_a_person_and_markers_are_found(bench):
    def side(word):
        return bench.commit({"a.txt": f"{word}\n", "logo.png": b"\0\0\0" + word.encode(), "orchestrator.toml": word})

    base, ours = bench.commit({"title.rst": "Heading\n=======\n"}), side("ours")
    git(bench.root, "switch", "--detach", base)
    merged = bench.git.merge(ours, theirs := side("theirs"))
    assert inspection.needs_person(bench.project, bench.git, ours, theirs, merged.conflicts) == [
        "`logo.png` conflicts and is binary.",
        "`orchestrator.toml` conflicts and is protected.",
    ]
    assert inspection.markers_left(bench.git, merged.tree, ["a.txt", "title.rst", "logo.png", "gone"]) == ["a.txt"]


def test_content_that_the_diff_cannot_show_is_pointed_out(bench):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n"
    after = {"new.bin": b"\0" * 99, "old.bin": None, "wide.txt": "text".encode("utf-16"), "a.snap": pointer}
    assert cautions(bench, {"old.bin": b"\0" * 50}, after) == [
        "The diff cannot show the new content of what is in Git LFS: `a.snap`.",
        "The diff cannot show the new content of what is binary: `new.bin`.",
    ]
