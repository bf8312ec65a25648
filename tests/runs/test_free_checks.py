"""Faults of the set-up are found before any agent is paid, by `doctor` and by the commands that pay."""

import json
import os
import venv
from contextlib import ExitStack

import pytest

from tests.support.needs import need
from tests.support.repos import commit, write
from tests.support.small_workflow import small_workflow
from tests.support.temporal import PROGRAM, Fleet, Server

FORGE = """
from orchestrator.forge.local.forge import LocalForge
from orchestrator.forge.protocol import Check
from orchestrator.git.repository import Git

class Locked(LocalForge):
    def __init__(self, project):
        super().__init__(project, Git(project.root))

    def free_checks(self):
        return [Check("push", "failed", "the repository is archived", "Unarchive it.")]
"""


def failed_checks(world, **options):
    checks = json.loads(world.run("doctor", "--json", code=1, **options).stdout)["checks"]
    return {check["name"]: check for check in checks if check["status"] == "failed"}


def test_a_key_that_cannot_sign_and_a_branch_in_the_way_stop_the_wave_once_and_it_then_carries_on(world):
    small_workflow(world)
    world.leaf(2, "a.txt")
    world.git("branch", "orchestrator")
    for key, value in {"commit.gpgsign": "true", "gpg.format": "ssh", "user.signingkey": "/no/such/key"}.items():
        world.git("config", key, value)
    assert failed_checks(world).keys() == {"signing", "branches"}
    refusal = world.wave(code=4).stderr
    assert "cannot sign" in refusal
    assert "git branch -m orchestrator" in refusal
    assert not world.calls()
    world.git("config", "commit.gpgsign", "false")
    world.git("branch", "-m", "orchestrator", "settings")
    world.wave()
    assert world.landed() == [2]


@pytest.mark.parametrize("command", [["wave", "1"], ["merge", "1"], ["replay", "1", "2"], ["revert", "1", "2"]])
def test_a_forges_free_checks_stop_every_command_that_lands(world, command):
    world.leaf(2, "a.txt")
    (world.folder / "locked.py").write_text(FORGE)
    world.configure(forge={"kind": "locked:Locked"})
    refusal = world.run(*command, code=4, env={"PYTHONPATH": str(world.folder)}).stderr
    assert "the repository is archived" in refusal
    assert "Unarchive it." in refusal
    assert not world.calls()


def test_a_scout_lands_nothing_so_a_branch_in_the_way_does_not_stop_it(world):
    world.leaf(2)
    world.git("branch", "orchestrator")
    world.run("plan", "1", "--scout")
    assert len(world.calls(role="scout")) == 1


def with_shop(world, folder, installed_from):
    """A package whose one gate uses an environment outside the worktree, which finds it in `installed_from`."""
    commit(world.repo, {f"{folder}shop/__init__.py": "TOTAL = 3\n", "tests/check.py": "import shop\n"})
    venv.create(world.folder / "venv", symlinks=True)
    packages = next((world.folder / "venv").glob("lib/*/site-packages"))
    (packages / "shop.pth").write_text(f"{installed_from}\n")
    world.configure(gates={"test": "python tests/check.py"})
    return {"PATH": f"{world.folder}/venv/bin:{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}


def test_a_gate_that_imports_the_users_checkout_is_refused_until_it_imports_the_worktree(world):
    small_workflow(world)
    world.leaf(2, "a.txt")
    env = with_shop(world, "src/", world.repo / "src")
    assert "imports `shop` from your checkout" in failed_checks(world, env=env)["tested code"]["detail"]
    assert "PYTHONPATH=src" in world.wave(code=4, env=env).stderr
    assert not world.calls()
    runs = world.folder / "runs"
    world.configure(gates={"test": f"echo ran >> {runs}; PYTHONPATH=src python tests/check.py"})
    world.run("doctor", env=env)
    world.run("doctor", env=env)
    assert runs.read_text().count("ran") == 3, "what the gates import is found out once"


def test_a_gate_that_imports_only_an_installed_copy_is_refused(world):
    write(world.folder, {"copy/shop/__init__.py": ""})
    env = with_shop(world, "", world.folder / "copy")
    assert "from an installed copy" in failed_checks(world, env=env)["tested code"]["detail"]
    world.configure(gates={"own": "python -m tests.check"})
    world.run("doctor", env=env)


@pytest.mark.long
def test_a_copy_that_only_a_temporal_worker_has_installed_is_refused(world, tmp_path_factory):
    need(PROGRAM.exists(), "needs the Temporal server: tests/setup/conda-programs.sh")
    small_workflow(world)
    world.leaf(2, "a.txt")
    write(world.folder, {"copy/shop/__init__.py": ""})
    env = with_shop(world, "src/", world.folder / "copy")
    with ExitStack() as stack:
        server = Server(tmp_path_factory.mktemp("temporal"))
        stack.callback(server.kill)
        fleet = Fleet(world, server)
        stack.callback(fleet.close)
        fleet.hire(env=env)
        assert "from an installed copy" in world.wave(code=4).stderr
        assert not world.calls()
        world.configure(gates={"test": "PYTHONPATH=src python tests/check.py"})
        world.wave()
    assert world.landed() == [2]


def test_a_set_up_that_installs_each_worktree_into_one_environment_is_refused(world):
    env = with_shop(world, "src/", "")
    world.configure(workspace={"setup": [f"echo $PWD/src > {next(world.folder.glob('venv/lib/*/*/shop.pth'))}"]})
    assert "all worktrees share" in failed_checks(world, env=env)["tested code"]["detail"]


def test_a_gate_that_changes_to_the_users_checkout_is_refused(world):
    world.leaf(2, "a.txt")
    world.configure(gates={"test": f"cd {world.repo} && grep a a.txt"})
    assert "in your checkout" in world.wave(code=4).stderr


def test_tests_that_may_skip_for_want_of_a_credential_are_told_of(world):
    env = dict.fromkeys(["SHOP_TOKEN", "DEPLOY_TOKEN"], "a-dummy-value")
    commit(world.repo, {"tests/shop.sh": 'test -n "$SHOP_TOKEN" || exit 0\n', "README.md": "Set DEPLOY_TOKEN.\n"})
    said = world.run("doctor", env=env).stdout
    assert "SHOP_TOKEN" in said and "pass_env" in said
    assert "DEPLOY_TOKEN" not in said
    world.configure(workspace={"pass_env": ["SHOP_TOKEN"]})
    assert "SHOP_TOKEN" not in world.run("doctor", env=env).stdout
