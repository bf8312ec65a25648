import pytest

from tests.support.release import RELEASES, Release


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"), request.param)
