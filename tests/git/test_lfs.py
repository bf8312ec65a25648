import asyncio
import shutil

import pytest

from orchestrator.core.errors import Paused, SetupFault, StepFailed
from orchestrator.engine.temporal.transit import Transit, own_clone
from orchestrator.git import lfs
from tests.support.lfs import lfs_server
from tests.support.needs import need
from tests.support.repos import git

POINTER = f"version https://git-lfs.github.com/spec/v1\\noid sha256:{'0' * 64}\\nsize 1\\n"


@pytest.fixture
def store(bench, tmp_path):
    """The LFS server of a repository whose `a.snap` is in LFS."""
    need(shutil.which("git-lfs"), "needs git-lfs")
    with lfs_server() as server:
        git(bench.root, "lfs", "install", "--skip-repo")
        git(bench.root, "config", "--global", "lfs.url", server.url)
        git(tmp_path, "init", "--bare", "remote")
        git(bench.root, "remote", "add", "origin", tmp_path / "remote")
        bench.commit({".gitattributes": "*.snap filter=lfs -text\n", "a.snap": "one\n"})
        bench.configure()
        yield server


def upload(bench):
    lfs.upload(bench.git, "origin", bench.git.remote_url("origin"), bench.git.commit(bench.tree, [bench.head], "Work"))


def test_an_edit_is_committed_as_a_pointer_and_its_content_is_uploaded(bench, store):
    settings = (bench.root / ".git/config").read_text()
    assert bench.edit("grep one a.snap && seq 999 > a.snap") == ["a.snap"]
    assert bench.git.read(bench.tree, "a.snap").startswith(b"version https://git-lfs")
    upload(bench)
    assert (bench.path / "a.snap").read_bytes() in store.objects.values()
    assert (bench.root / ".git/config").read_text() == settings


def test_a_pointer_without_content_is_refused(bench, store):
    edits = bench.edits(f"printf '{POINTER}' > b.snap; mv a.snap c.snap")
    assert edits.refusal == "`b.snap` is a Git LFS pointer whose content is not here, so nobody could fetch it"
    assert bench.git.changed(bench.head, edits.tree) == ["a.snap", "c.snap"]


def test_without_lfs_set_up_its_files_are_not_committed_as_they_are(bench, store):
    git(bench.root, "config", "--global", "--remove-section", "filter.lfs")
    bench.configure()
    assert "run `git lfs install`" in bench.edits("echo two > a.snap").refusal


def test_a_failed_upload_is_blamed_on_its_owner(bench, store):
    bench.edit("echo two > a.snap")
    for status, owner in ((403, SetupFault), (503, Paused)):
        store.status = status
        with pytest.raises(Paused) as caught:
            upload(bench)
        assert type(caught.value) is owner, caught.value.message
    store.status = 200
    shutil.rmtree(bench.root / ".git/lfs/objects")
    with pytest.raises(StepFailed, match="neither here nor on the server"):
        upload(bench)


@pytest.mark.parametrize("holds_some", [False, True])
def test_content_that_only_the_server_has_puts_no_fault_of_the_server_on_a_leaf(bench, store, holds_some):
    bench.edit("echo two > b.snap")
    upload(bench)
    for name in ("a.snap", *([] if holds_some else ["b.snap"])):
        lfs.stored_file(bench.git, bench.git.read(bench.tree, name)).unlink()
    store.status = 403
    with pytest.raises(SetupFault, match="cannot be uploaded"):
        upload(bench)


def test_content_that_cannot_be_fetched_is_the_setups_fault(bench, store):
    shutil.rmtree(bench.root / ".git/lfs/objects")
    with pytest.raises(SetupFault, match="Git LFS cannot fill a worktree"):
        bench.run("true")


def test_content_travels_to_a_worker_with_its_commit(bench, store, tmp_path):
    worker, url = own_clone(tmp_path / "worker"), str(tmp_path / "remote")
    asyncio.run(Transit(bench.git, url).send(2, bench.head))
    assert asyncio.run(Transit(worker, url).receive(2, bench.head))
    assert lfs.flaw(worker, worker.read(bench.head, "a.snap")) == ""


def test_git_in_a_worktree_shows_an_lfs_file_as_modified_only_once_it_is(bench, store):
    git(bench.root, "config", "--global", "--remove-section", "filter.lfs")
    git(bench.root, "lfs", "install", "--local", "--skip-repo")
    for number in range(3):
        bench.commit({"a.snap": f"{number}\n"})
        bench.configure()
        done = bench.run("git status --short; echo x > a.snap; echo then; git status --short")
        assert done.stdout == "then\n M a.snap\n"
