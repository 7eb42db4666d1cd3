import pytest

from showtell.assets.annotations.video_names import VideoNames
from showtell.assets.errors import ShowtellError

NAMES = VideoNames(
    [
        *("a/talk.mp4", "b/talk.mp4", "intro.mp4", "old/intro.mp4", "s30-d52.MP4", "x_210.0_360.0.mp4"),
        *("yt/Best eggs [-DQIVg2aKks].webm", "v_abcdefghijk.mkv", "ABCDEFGHIJK.mp4", "cafe\u0301.mov"),
    ]
)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("a/talk.mp4", "a/talk.mp4"),
        ("b/talk", "b/talk.mp4"),
        (".\\b\\talk.mp4", "b/talk.mp4"),
        ("C:\\videos\\old\\intro.mp4", "old/intro.mp4"),
        ("intro", "intro.mp4"),
        ("s30-d52.avi", "s30-d52.MP4"),
        ("x_210.0_360.0", "x_210.0_360.0.mp4"),
        ("-DQIVg2aKks", "yt/Best eggs [-DQIVg2aKks].webm"),
        ("v_-DQIVg2aKks", "yt/Best eggs [-DQIVg2aKks].webm"),
        ("abcdefghijk", "v_abcdefghijk.mkv"),
        ("v_ABCDEFGHIJK", "ABCDEFGHIJK.mp4"),
        ("caf\u00e9", "cafe\u0301.mov"),
        ("c/talk.mp4", None),
        ("a/intro.mp4", None),
        ("x_210.0_360.5", None),
        ("", None),
    ],
)
def test_resolve(name, path):
    assert NAMES.resolve(name) == path


def test_an_ambiguous_name_lists_its_candidates():
    with pytest.raises(ShowtellError, match=r"'talk' could mean a/talk\.mp4 or b/talk\.mp4"):
        NAMES.resolve("talk")
