import numpy as np
import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.errors import BadFile
from showtell.assets.videos import decode
from showtell.assets.videos.decode import audio_samples, clips, jpeg_frames, subtitle_text, windows
from showtell.assets.videos.probe import probe
from tests.footage import BEEPS, beep_times, draw, pixels, run_ffmpeg, write_video


def sound(path):
    return np.concatenate(list(audio_samples(path, probe(path))))


@pytest.mark.parametrize("fps", [24, 30, 60])
def test_a_clip_covers_the_same_time_at_any_frame_rate(tmp_path, fps):
    path = write_video(tmp_path / "a.mkv", 3.5, fps=fps, size=(128, 128))
    found = list(clips(path, probe(path), fps=10, side=112, stride=16))
    assert [(clip.start_s, round(clip.end_s, 2)) for clip in found] == [(0, 1.6), (1.6, 3.2), (3.2, 3.5)]
    for n, picture in enumerate(np.concatenate([clip.pixels for clip in found])):
        expected = draw(min(n, 34) * fps // 10 / fps, (128, 128))[8:120, 8:120]
        assert np.abs(picture[20].astype(int) - expected[20]).max() < 100


def test_a_video_shorter_than_a_clip_is_cropped_and_padded(tmp_path):
    path = write_video(tmp_path / "a.mp4", 0.3, size=(256, 128))
    (clip,) = clips(path, probe(path), fps=10, side=56, stride=8)
    assert (clip.start_s, clip.end_s, clip.pixels.shape, clip.pixels.dtype) == (
        0,
        0.3,
        (16, 56, 56, 3),
        np.uint8,
    )
    assert (clip.pixels[2:] == clip.pixels[2]).all()
    assert np.abs(clip.pixels[2].astype(int) - draw(0.2, (128, 64))[4:60, 36:92]).mean() < 5


@settings(derandomize=True, database=None)
@given(count=st.integers(1, 100), stride=st.integers(1, 40))
def test_windows(count, stride):
    firsts = [first for first in range(0, count, stride) if first == 0 or first - stride + 16 < count]
    expected = [(first, [min(first + n, count - 1) for n in range(16)]) for first in firsts]
    assert list(windows(range(count), stride)) == expected


def test_no_audio(tmp_path):
    path = write_video(tmp_path / "a.mp4", 1)
    assert not probe(path).has_audio
    assert list(audio_samples(path, probe(path))) == []


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.webm", "a.ts"])
def test_audio_that_starts_late(tmp_path, name):
    video = write_video(tmp_path / f"video{name[1:]}", 2)
    run_ffmpeg(
        "-i", video, "-itsoffset", 1.5, "-f", "lavfi", "-i", f"{BEEPS}:d=3", "-c:v", "copy", tmp_path / name
    )
    assert beep_times(sound(tmp_path / name)) == pytest.approx([1.5, 2.5, 3.5], abs=0.01)
    assert probe(tmp_path / name).duration_s == pytest.approx(4.5, abs=0.05)


def test_audio_trimmed_by_stream_copy(tmp_path):
    run_ffmpeg(
        "-ss", 1.5, "-i", write_video(tmp_path / "a.mp4", 4, audio_s=4), "-c", "copy", tmp_path / "b.mp4"
    )
    assert beep_times(sound(tmp_path / "b.mp4")) == pytest.approx([0.5, 1.5], abs=0.01)


def test_a_gap_in_stereo_audio_is_silence(tmp_path):
    options = ("-af", "aselect='not(between(t,0.5,1.5))'", "-c:a", "pcm_s16le", "-ac", 2)
    samples = sound(write_video(tmp_path / "a.mkv", 4, audio_s=4, options=options))
    assert samples.dtype == np.float32
    assert beep_times(samples) == pytest.approx([0, 2, 3], abs=0.01)
    assert samples.max() == pytest.approx(0.5 / 2**0.5, abs=0.03)  # as loud as each channel


def test_audio_whose_format_changes_midway(tmp_path):
    parts = [
        write_video(tmp_path / f"{n}.ts", 2, audio_s=1.9, options=(*options, "-output_ts_offset", 10 + 2 * n))
        for n, options in enumerate([("-ac", 1, "-c:a", "aac"), ("-ac", 2, "-c:a", "aac")])
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert beep_times(sound(path)) == pytest.approx([0, 1, 2, 3], abs=0.1)


@pytest.mark.parametrize(("name", "codec", "offset_s"), [("a.mp4", "mov_text", 0), ("a.mkv", "ass", 50)])
def test_subtitles(tmp_path, monkeypatch, name, codec, offset_s):
    (tmp_path / "a.srt").write_text("1\n00:00:01,200 --> 00:00:02,500\nSauté the onion\n", encoding="utf-8")
    run_ffmpeg(
        *("-i", write_video(tmp_path / "video.mp4"), "-i", tmp_path / "a.srt", "-c:v", "copy", "-c:s", codec),
        *("-metadata:s:s", "language=eng", "-output_ts_offset", offset_s, path := tmp_path / name),
    )
    info = probe(path)
    (stream,) = info.subtitle_streams
    assert (stream.index, stream.codec, stream.language, stream.forced) == (1, codec, "eng", False)
    (cue,) = pysubs2.SSAFile.from_string(subtitle_text(path, info, stream))
    assert (cue.start, cue.end, cue.plaintext) == (1200, 2500, "Sauté the onion")
    monkeypatch.setattr(decode, "MAX_SUBTITLE_BYTES", 10)
    with pytest.raises(BadFile, match="limit"):
        subtitle_text(path, info, stream)


def test_a_cue_that_cannot_be_decoded_is_reported(tmp_path):
    cues = "1\n00:00:00,000 --> 00:00:01,000\none\n\n2\n00:00:01,000 --> 00:00:02,000\ncafé two\n"
    (srt := tmp_path / "a.srt").write_text(cues, encoding="cp1252")
    run_ffmpeg("-i", write_video(tmp_path / "a.mp4"), "-i", srt, "-c", "copy", path := tmp_path / "a.mkv")
    info = probe(path)
    with pytest.raises(BadFile, match="not in UTF-8"):
        subtitle_text(path, info, info.subtitle_streams[0])


def test_a_real_video(test_data):
    path = test_data / "kitchen/04Gt01vatkk_248_265.avi"
    info = probe(path)
    found = [pixels(frame) for frame in jpeg_frames(path, info)]
    assert info.duration_s == pytest.approx(17, abs=0.1)
    assert len(found) == np.ceil(info.duration_s)
    assert {frame.shape for frame in found} == {(info.height, info.width, 3)}
