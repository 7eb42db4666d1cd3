import pytest

from showtell.assets.videos import packets, pictures
from showtell.assets.videos.worker import Declined


def decline_all(patch):
    def decline(*_):
        raise Declined

    patch.setattr(packets, "in_worker", decline)
    patch.setattr(pictures, "in_worker", decline)


@pytest.fixture
def without_workers(monkeypatch):
    decline_all(monkeypatch)


@pytest.fixture(scope="module", params=["workers", "programs"])
def either_way(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "programs":
            decline_all(patch)
        yield
