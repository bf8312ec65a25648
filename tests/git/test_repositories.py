"""What a run does with content that a plain commit and push would leave behind."""

import shutil

from tests.support.lfs import lfs_server
from tests.support.needs import need
from tests.support.repos import commit, git, make_repo


def test_a_named_edit_lands_or_stops_its_leaf_and_any_other_is_listed(world):
    commit(world.repo, {".gitignore": "lib/\n*.log\n"})
    library = make_repo(world.folder / "library", {"l.txt": "l\n"})
    git(world.repo, "-c", "protocol.file.allow=always", "submodule", "add", library, "sub")
    git(world.repo, "commit", "-m", "Add a submodule")
    world.leaf(2, "web/lib/util.ts")
    world.script(role="implement", leaf=2, write={"web/lib/util.ts": "edited\n", "debug.log": "x"})
    world.leaf(3, "sub/l.txt", "b.txt")
    world.script(role="implement", leaf=3, write={"sub/l.txt": "edited\n", "b.txt": "kept\n"})

    done = world.wave(code=1)

    assert world.states() == {2: "landed", 3: "failed"}
    assert world.read("web/lib/util.ts").strip() == "edited"
    assert "debug.log" in done.stdout + done.stderr
    stopped = world.rows()[3]
    assert "`sub/l.txt` must be made in its own repository" in stopped["reason"]
    assert world.git("show", f"{stopped['branch']}:b.txt") == "kept"


def test_lfs_content_is_on_the_server_when_its_pointer_lands(github):
    need(shutil.which("git-lfs"), "needs git-lfs")
    with lfs_server() as server:
        github.git("lfs", "install", "--skip-repo")
        github.git("config", "lfs.url", server.url)
        github.leaf(2, "a.snap")
        github.script(role="implement", write={".gitattributes": "*.snap filter=lfs -text\n", "a.snap": "two\n"})
        github.wave()
    assert github.read("a.snap").startswith("version https://git-lfs")
    assert list(server.objects.values()) == [b"two\n"]
