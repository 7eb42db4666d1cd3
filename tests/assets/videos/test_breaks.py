"""Gaps and jumps in the timestamps leave picture and sound on one clock."""

import numpy as np
import pytest

from showtell.assets.errors import BadFile
from showtell.assets.videos.decode import audio_samples, jpeg_frames
from showtell.assets.videos.probe import probe
from tests.footage import beep_times, read_time, write_video

CODECS = [("-c:v", "mpeg2video", "-q:v", 2), ("-c:v", "libx264", "-bf", 3)]
GAP = ("-vf", "setpts='PTS+gte(N,20)*15/TB'", "-fps_mode", "vfr")


def times(path):
    return [read_time(frame) for frame in jpeg_frames(path, probe(path))]


def beeps(path):
    return beep_times(np.concatenate(list(audio_samples(path, probe(path)))))


def join(folder, *parts):
    data = [
        write_video(folder / f"{n}.ts", 2, start_s=2 * n, audio_s=audio_s, options=options).read_bytes()
        for n, (audio_s, *options) in enumerate(parts)
    ]
    (path := folder / "joined.ts").write_bytes(b"".join(data))
    return path


@pytest.mark.parametrize("codec", CODECS)
def test_a_gap_with_no_sound_is_closed(tmp_path, codec):
    assert times(write_video(tmp_path / "a.ts", 5, codec=codec, options=GAP)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("codec", CODECS)
def test_a_gap_that_sound_plays_through_is_kept(tmp_path, codec):
    path = write_video(tmp_path / "a.ts", 5, codec=codec, audio_s=20, options=GAP)
    assert times(path) == [0, 1, *[1.9] * 15, 2, 3, 4]
    assert beeps(path) == pytest.approx(range(20), abs=0.02)


def test_a_gap_that_the_picture_plays_through_is_kept(tmp_path):
    path = write_video(
        tmp_path / "a.ts", 15, audio_s=15, options=("-af", "aselect='not(between(t,1.5,13.5))'")
    )
    assert times(path) == list(range(15))
    assert [beeps(path)[0], beeps(path)[-1]] == pytest.approx([0, 14], abs=0.02)


@pytest.mark.parametrize("offsets_s", [(100, 200, 5000), (100, 100, 70), (5000, 100, 100)])
def test_joined_parts_keep_their_sound(tmp_path, offsets_s):
    path = join(tmp_path, *((0.7, "-output_ts_offset", offset_s) for offset_s in offsets_s))
    assert times(path) == [0, 1, 2, 3, 4, 5]
    assert beeps(path) == pytest.approx([0, 2, 4], abs=0.05)


def test_a_jump_back_in_one_stream_is_set_aside(tmp_path):
    with pytest.raises(BadFile, match="jump back"):
        probe(join(tmp_path, (2,), (2, "-an")))


def test_silence_lost_at_a_change_of_format_is_set_aside(tmp_path):
    with pytest.raises(BadFile, match="in step"):
        beeps(join(tmp_path, (0.7, "-ac", 1, "-c:a", "aac"), (2, "-ac", 2, "-c:a", "aac")))


@pytest.mark.parametrize("duration_s", [2.1, 2.2, 2.3, 5])
def test_a_gap_among_reordered_pictures_does_not_lengthen_an_mp4(tmp_path, duration_s):
    path = write_video(tmp_path / "a.mp4", duration_s, codec=CODECS[1], options=GAP)
    assert probe(path).duration_s == pytest.approx(duration_s + 15)
