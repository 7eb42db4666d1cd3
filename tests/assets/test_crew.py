from types import SimpleNamespace

import pytest

from showtell.assets.crew import Crew, ranks_for
from showtell.assets.errors import ShowtellError
from showtell.assets.graph import stage_named
from showtell.models.devices import Compute
from showtell.models.ranks import Ranks


@pytest.mark.parametrize(
    ("device", "gpus", "words"),
    [("cuda", 1, "2 ranks have 1 among them"), ("cuda:1", 2, "each rank needs its own")],
)
def test_ranks_that_would_share_a_gpu_are_refused_before_the_others_are_called(
    monkeypatch, device, gpus, words
):
    crew = object.__new__(Crew)  # without a process group, so any exchange would fail
    crew.ranks, crew.gpus, crew.is_at_work = Ranks(0, 2), gpus, False
    monkeypatch.setattr(Crew, "current", crew)
    step = SimpleNamespace(stage=stage_named("cobe_checkpoint"), compute=Compute(device))
    with pytest.raises(ShowtellError, match=words), ranks_for(step, "key", "identity"):
        pass
    assert not crew.is_at_work
