import numpy as np

from showtell.assets.objects.sightings import PER_MINUTE, sightings_in
from showtell.models.cobe.retrieval import Objects

KNOWN = np.eye(2, dtype=np.float32)
WHOLE, SLICED = [5, 0], [0, 5]


def frame(*objects):
    """Each is (left edge, score, vector)."""
    corners = np.float32([[x, 0, x + 10, 10] for x, _, _ in objects]).reshape(-1, 4)
    return Objects(
        corners, np.float32([o[1] for o in objects]), np.float32([o[2] for o in objects]).reshape(-1, 2)
    )


def spans(frames):
    return [(each.start_s, each.best.second, each.end_s) for each in sightings_in(frames, KNOWN)]


def test_an_object_is_followed_as_it_moves_and_over_a_missed_second():
    frames = [frame((0, 0.5, WHOLE)), frame((4, 0.9, WHOLE)), frame(), frame((8, 0.6, WHOLE))]
    assert spans(frames) == [(0, 1, 4)]
    assert spans([*frames, frame(), frame(), frame((8, 0.6, WHOLE))]) == [(0, 1, 4), (6, 6, 7)]
    assert spans([frame()]) == []


def test_another_state_or_place_is_another_sighting():
    assert spans([frame((0, 0.5, WHOLE)), frame((0, 0.5, SLICED))]) == [(0, 0, 1), (1, 1, 2)]
    assert spans([frame((0, 0.5, WHOLE), (50, 0.4, WHOLE))] * 3) == [(0, 0, 3)] * 2


def test_restless_footage_keeps_the_surest_of_each_minute():
    frames = (
        frame((0, 0.9, SLICED), (20 * s + 20, 0.8, WHOLE), (-20 * s - 20, 0.1, WHOLE)) for s in range(660)
    )
    found = sightings_in(frames, KNOWN)
    assert len(found) == 11 * PER_MINUTE and min(each.best.score for each in found) > 0.5
    assert [each.end_s for each in found if each.best.score > 0.85] == [660]
