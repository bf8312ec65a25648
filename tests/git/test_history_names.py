"""The names in the base's history reach a worker's clone."""

import pytest

from orchestrator.core.secrets.redaction import learn_secret
from orchestrator.git.history_names import NamePacker, unpack_names
from orchestrator.git.repository import Git
from tests.support.repos import commit, git, make_repo


@pytest.fixture
def ours(tmp_path):
    return make_repo(tmp_path / "ours", {"a.txt": "1\n"})


@pytest.fixture
def send(ours, tmp_path):
    """Returns the names that the worker's clone then has."""
    git(tmp_path, "init", "--quiet", "theirs")
    theirs = tmp_path / "theirs"

    def send(rev="main"):
        base = git(ours, "rev-parse", rev)
        carrier = NamePacker(Git(ours), "main").pack(base)
        git(theirs, "fetch", "--quiet", "--no-tags", str(ours), *filter(None, [base, carrier]))
        unpack_names(Git(theirs), carrier, base)
        return names(theirs)

    return send


def names(repo):
    return git(repo, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/tags", "refs/remotes")


def test_tags_and_the_remote_base_arrive_as_they_are_and_other_branches_names_do_not(ours, send):
    git(ours, "tag", "light")
    (ours.parent / "message").write_bytes(b"Caf\xe9\n")
    git(ours, "tag", "-a", "v1/é", "-F", str(ours.parent / "message"))
    git(ours, "update-ref", "refs/remotes/origin/main", "HEAD")
    git(ours, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    commit(ours, {"a.txt": "2\n"})
    shown = names(ours)
    git(ours, "checkout", "-qb", "private")
    commit(ours, {"a.txt": "3\n"})
    git(ours, "tag", "hidden")
    git(ours, "update-ref", "refs/remotes/origin/private", "HEAD")
    assert send() == shown


def test_a_tag_that_was_moved_or_deleted_is_followed(ours, send):
    git(ours, "tag", "-a", "latest", "-m", "Latest")
    git(ours, "tag", "mistake")
    send()
    commit(ours, {"a.txt": "2\n"})
    git(ours, "tag", "-fa", "latest", "-m", "Latest")
    git(ours, "tag", "-d", "mistake")
    assert send() == names(ours)
    git(ours, "tag", "-d", "latest")
    assert send() == ""


def test_a_step_on_an_older_base_takes_nothing_from_those_on_a_newer_one(ours, send):
    commit(ours, {"a.txt": "2\n"})
    git(ours, "tag", "v2")
    git(ours, "update-ref", "refs/remotes/origin/main", "HEAD")
    send()
    assert send("main~1") == names(ours)


def test_a_tag_goes_without_a_message_that_holds_a_secret(ours, send):
    learn_secret("quince-and-medlar-4711")
    git(ours, "tag", "-a", "v1", "-m", "Built with quince-and-medlar-4711")
    assert send().split() == ["refs/tags/v1", git(ours, "rev-parse", "HEAD")]
