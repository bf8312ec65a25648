import pytest

from tests.agents.rig import Rig
from tests.support.models import ModelServer
from tests.support.models.agents import KEY


@pytest.fixture
def rig(tmp_path, monkeypatch, isolated):
    monkeypatch.setenv("MODEL_KEY", KEY)
    with ModelServer(key=KEY) as server:
        for name, value in server.as_proxy.items():
            monkeypatch.setenv(name, value)
        yield Rig(tmp_path, server)
