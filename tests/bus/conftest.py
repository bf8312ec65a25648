import json
import signal
import sys
from types import SimpleNamespace

import pytest

from orchestrator.bus.store import Bus
from orchestrator.cli import main


@pytest.fixture
def bus(tmp_path, isolated, monkeypatch):
    """A bus with the actors `a` and `b`, which the environment names."""
    monkeypatch.setenv("GAIA_INTERAGENT_DATA_DIR", str(tmp_path / "bus"))
    made = Bus(tmp_path / "bus")
    for name in "ab":
        made.call("register", {"actorId": name})
    return made


@pytest.fixture
def cli(tmp_path, isolated, monkeypatch, capsys):
    """`orchestrator bus ...` in this process, outside any repository. It asserts the exit status."""
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}

    def run(*args, code=0):
        monkeypatch.setattr(sys, "argv", ["orchestrator", "bus", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == code, out + err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if out.startswith("{") else None)

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
