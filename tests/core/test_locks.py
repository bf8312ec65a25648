import subprocess

from orchestrator.core.locks import Lock


def test_a_released_lock_is_free_though_a_child_still_has_its_descriptor(tmp_path):
    ours, theirs = Lock(tmp_path / "lock"), Lock(tmp_path / "lock")
    assert ours.take() and not theirs.take()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[ours._fd]):
        ours.release()
        assert theirs.take()
    theirs.release()
