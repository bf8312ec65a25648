import asyncio
import os
import random

import pytest

from orchestrator.core.errors import StepFailed, UsageError
from orchestrator.core.secrets import redaction
from orchestrator.engine.temporal.transit import Transit
from orchestrator.git import leaks
from tests.support.repos import commit, git

SECRET = "correct-horse-battery"


@pytest.fixture(autouse=True)
def secret_variable(isolated, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)


@pytest.mark.parametrize(
    ("files", "message"),
    [({"c.txt": f"key: {SECRET}\n"}, "Add"), ({f"src/{SECRET}.txt": "a\n"}, "Add"), ({"c.txt": "c\n"}, SECRET)],
    ids=["content", "name", "message"],
)
def test_a_secret_in_any_commit_that_would_go_stops_the_push(bench, files, message):
    base = bench.head
    commit(bench.root, files, message)
    undone = bench.commit(dict.fromkeys(files))
    with pytest.raises(StepFailed, match="secret from the variable DEPLOY_TOKEN") as raised:
        leaks.require_clean(bench.git, undone, [base])
    assert SECRET not in raised.value.message


def test_a_value_that_the_base_holds_is_no_secret(bench):
    base = bench.commit({"defaults.txt": f"{SECRET}\n"})
    tree = bench.git.tree(head := bench.commit({"c.txt": SECRET}))
    leaks.require_clean(bench.git, head, [base])
    assert leaks.without_secrets(bench.git, base, tree) == leaks.CleanTree(tree)


def test_a_secret_is_blanked_in_text_and_any_other_file_that_holds_it_is_left_out(bench):
    base = bench.head
    head = bench.commit({"c.txt": f"a {SECRET} b\n", "a.txt": f"\0{SECRET}", SECRET: "", "d.txt": "d\n"})
    clean = leaks.without_secrets(bench.git, base, bench.git.tree(head))
    assert bench.git.changed(base, clean.tree) == ["c.txt", "d.txt"]
    assert bench.git.read(clean.tree, "c.txt") == b"a [redacted] b\n"
    assert SECRET not in clean.removed


def test_a_commit_its_ref_and_their_folders_are_flushed(bench, monkeypatch):
    git(bench.root, "config", "core.fsync", "none")
    bench.configure()
    flushed, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda handle: (flushed.add(os.fstat(handle).st_ino), fsync(handle)))
    made = bench.git.commit(bench.git.tree(bench.head), [bench.head], "Work")
    bench.git.set_ref("refs/orchestrator/keep/2/x", made)
    for folder in (f"objects/{made[:2]}", "refs/orchestrator/keep/2", "refs/orchestrator"):
        assert (bench.root / ".git" / folder).stat().st_ino in flushed
    assert bench.git.run("config", "core.fsync") == "objects,pack-metadata,reference"


def test_no_secret_travels_to_a_worker(bench, tmp_path):
    git(tmp_path, "init", "--quiet", "--bare", "remote")
    git(bench.root, "switch", "--quiet", "--detach")
    transit = Transit(bench.git, str(tmp_path / "remote"), "main")
    asyncio.run(transit.send(2, clean := bench.commit({"c.txt": "c\n"})))
    with pytest.raises(StepFailed, match="holds a secret"):
        asyncio.run(transit.send(2, bench.commit({"c.txt": SECRET})))
    assert git(tmp_path / "remote", "for-each-ref", "--format=%(objectname)") == clean


@pytest.fixture
def learn(bench, monkeypatch):
    monkeypatch.setattr(redaction, "_learned", set())

    def learn(content):
        (bench.root / "big.log").write_bytes(content)
        bench.configure(workspace={"copy": ["big.log"]})
        leaks.learn_copies(bench.project, bench.git)

    return learn


@pytest.mark.parametrize("line", ['{"api_token": "%s"}', "DB_PASSWORD=%s", "redis://app:%s@db/0"])
def test_a_secret_at_the_end_of_a_large_copy_is_known_and_its_ids_are_not(learn, line):
    ids = [random.Random(number).randbytes(16).hex() for number in range(2000)]
    learn("\n".join([*ids, " " * 2**20, line % "staplehorse"]).encode())
    assert redaction.redact(f"staplehorse {ids[0]}") == f"[redacted] {ids[0]}"


def test_a_large_binary_copy_is_not_committed_under_another_name(bench, learn):
    learn(random.Random(0).randbytes(2**20 + 100))
    assert bench.edit("cp big.log sample.bin; echo c > c.txt") == ["c.txt"]


def test_a_text_too_long_to_search_is_refused(learn):
    with pytest.raises(UsageError, match=r"`big\.log` of .* over 16 MiB"):
        learn(b"a" * (2**24 + 1))
