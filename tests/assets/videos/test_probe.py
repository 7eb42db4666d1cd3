import shutil
from pathlib import Path

import pytest
from PIL import Image

from showtell.assets.errors import BadFile
from showtell.assets.videos.decode import jpeg_frames
from showtell.assets.videos.probe import VideoInfo, probe
from tests.footage import H264, draw, read_time, run_ffmpeg, write_video


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("probe") / "good.mp4", 6, audio_s=6)


def reason(path):
    with pytest.raises(BadFile) as error:
        probe(path)
    assert str(path.parent) not in str(error.value)
    return str(error.value)


def test_describes_a_video(video):
    info = probe(video)
    assert (info.duration_s, info.width, info.height, info.has_audio) == (6, 128, 96, True)
    assert VideoInfo.model_validate_json(info.model_dump_json()) == info


@pytest.mark.parametrize(
    "name", ["-i.mp4", "concat:a|b.mp4", 'it\'s "a" [b];%03d.AVI', "料理\n.ts", "caf\udce9.mp4"]
)
def test_any_name_is_just_a_name(video, tmp_path, monkeypatch, name):
    shutil.copy(video, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert [read_time(frame) for frame in jpeg_frames(Path(name), probe(Path(name)))] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"<html>Not found</html>" * 50, "not a video"),
        ("Permission denied.mkv", b"some notes\n" * 50, "not a video"),
        ("a.ts", b"export const answer = 42;\n", "not a video"),
    ],
    ids=["empty", "web page", "text", "typescript"],
)
def test_refuses_what_is_not_a_video(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    assert expected in reason(tmp_path / name)


def test_refuses_a_picture(tmp_path):
    Image.fromarray(draw(0)).save(tmp_path / "a.mp4", "PNG")
    assert "not a video" in reason(tmp_path / "a.mp4")


def test_cover_art_is_not_the_picture(video, tmp_path):
    Image.fromarray(draw(50, (320, 320))).save(tmp_path / "cover.jpg")
    inputs = ("-i", tmp_path / "cover.jpg", "-i", video, "-c", "copy", "-map", "0")
    run_ffmpeg(*inputs, "-map", "1:a", "-disposition:0", "attached_pic", tmp_path / "song.mp4")
    assert "only audio" in reason(tmp_path / "song.mp4")
    run_ffmpeg(*inputs, "-map", "1:v", film := tmp_path / "film.mkv")
    assert [read_time(frame) for frame in jpeg_frames(film, probe(film))] == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", ()),
        ("a.mp4", ("-movflags", "faststart")),
        ("a.mkv", ()),
        ("a.avi", ("-c:v", "mpeg4")),
        ("a.flv", ()),
        ("a.wmv", ("-c:v", "wmv2", "-c:a", "wmav2")),
    ],
)
def test_refuses_half_a_file(video, tmp_path, name, options):
    run_ffmpeg("-i", video, "-c", "copy", *options, path := tmp_path / name)
    assert probe(path).duration_s == pytest.approx(6, abs=0.3)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "truncated" in reason(path)


@pytest.mark.parametrize(("name", "options"), [("a.mp4", ("-movflags", "faststart")), ("a.mkv", ())])
@pytest.mark.parametrize("end", [0.7, 1])
def test_refuses_a_download_that_is_partly_still_zeros(video, tmp_path, name, options, end):
    run_ffmpeg("-i", video, "-c", "copy", *options, path := tmp_path / name)
    data = bytearray(path.read_bytes())
    first, last = len(data) // 3, int(len(data) * end)
    data[first:last] = bytes(last - first)
    path.write_bytes(data)
    with pytest.raises(BadFile, match=r"truncated|damaged"):
        list(jpeg_frames(path, probe(path)))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "hls"],
)
def test_a_playlist_is_not_followed(video, tmp_path, playlist):
    run_ffmpeg("-i", video, "-c", "copy", tmp_path / "real.ts")
    (path := tmp_path / "a.mp4").write_text(playlist)
    assert "playlist" in reason(path)
    with pytest.raises(BadFile):  # nor if it took the place of a video that was probed
        list(jpeg_frames(path, probe(video)))


@pytest.mark.parametrize("large_file_bytes", [0, 2**30])
def test_limits(video, tmp_path, monkeypatch, large_file_bytes):
    monkeypatch.setattr("showtell.assets.videos.probe.LARGE_FILE_BYTES", large_file_bytes)
    assert probe(video).duration_s == 6
    assert "8200x16, and the limit" in reason(write_video(tmp_path / "wide.mp4", 0.1, size=(8200, 16)))
    run_ffmpeg("-f", "lavfi", "-i", "color=s=16x16:r=1/60:d=90000", *H264, tmp_path / "long.mkv")
    assert "25.0 hours, and the limit is 24" in reason(tmp_path / "long.mkv")


def test_a_recording_with_no_length_in_its_header(tmp_path):
    assert probe(write_video(tmp_path / "a.webm", options=("-live", 1))).duration_s == 3
