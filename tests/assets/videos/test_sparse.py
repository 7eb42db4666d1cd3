"""The workers give what the programs give, and leave to them whatever is in doubt."""

import struct

import numpy as np
import pytest

from showtell.assets.videos import packets, pictures, sparse
from showtell.assets.videos.decode import jpeg_frames
from showtell.assets.videos.pictures import Output, pictures_at_rate, pictures_at_times
from showtell.assets.videos.probe import probe
from tests.assets.videos.conftest import decline_all
from tests.footage import run_ffmpeg


def x264(params):
    return "-c:v", "libx264", "-preset", "faster", "-x264-params", f"scenecut=0:b-adapt=0:{params}"


def x265(params):
    return "-c:v", "libx265", "-preset", "ultrafast", "-x265-params", f"log-level=error:keyint=37:{params}"


PYRAMID = x264("keyint=37:bframes=7:b-pyramid=normal:ref=5")
VARIABLE = ("-vf", "select='lt(mod(n*n,17),9)*not(between(t,1.2,2.6))'", "-fps_mode", "vfr")
CASES = {
    "pyramid.mp4": PYRAMID,
    "pyramid.ts": PYRAMID,
    "pyramid.flv": PYRAMID,
    "negative offsets.mp4": (*PYRAMID, "-movflags", "frag_keyframe+negative_cts_offsets"),
    "variable.mkv": (*VARIABLE, *PYRAMID),
    "open groups.mp4": x264("keyint=31:bframes=3:open-gop=1"),
    "intra refresh.mkv": x264("keyint=20:bframes=0:intra-refresh=1"),
    "no b-frames.avi": x264("keyint=37:bframes=0"),
    "10 bits.mkv": (*PYRAMID, "-pix_fmt", "yuv422p10le"),
    "wide pixels.mp4": (*PYRAMID, "-aspect", "3:1"),
    "open hevc.mp4": x265("open-gop=1"),
    "closed hevc.mkv": x265("open-gop=0"),
    "vp9.webm": ("-c:v", "libvpx-vp9", "-cpu-used", 5, "-g", 37),
    "av1.mp4": ("-c:v", "libaom-av1", "-cpu-used", 8, "-usage", "realtime", "-g", 37),
}


def encode(path, *options):
    """Every picture differs, and moves, so that a wrong reference shows."""
    source = "testsrc2=s=96x64:r=30000/1001:d=4.4,scroll=h=0.01"
    run_ffmpeg("-f", "lavfi", "-i", source, "-pix_fmt", "yuv420p", *options, f"file:{path}")
    return path


def read(path):
    info = probe(path)
    output = Output((info.width, info.height), np.array)
    return info, [*pictures_at_rate(path, info, 1, output)], [*pictures_at_times(path, info, TIMES_S, output)]


TIMES_S = [0.5, 0.51, 1.01, 1.21, 2.44, 9]  # 1.01 and 1.21 are just before key frames


def assert_as_by_the_programs(path, found):
    with pytest.MonkeyPatch.context() as patch:
        decline_all(patch)
        info, *expected = read(path)
    assert found[0] == info
    for ours, full in zip(found[1:], expected, strict=True):
        # PyAV's own swscale may round otherwise than the program's.
        assert np.abs(np.array(ours, int) - full).max() <= 1


@pytest.fixture
def launches(monkeypatch):
    """Of the programs."""
    names = []

    def spy(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: names.append(name) or real(*args))

    spy(pictures, "run_ffmpeg")
    spy(packets, "_by_ffprobe")
    return names


@pytest.mark.parametrize("name", CASES)
def test_the_same_pictures_as_a_full_decode(tmp_path, launches, name):
    found = read(path := encode(tmp_path / name, *CASES[name]))
    assert launches == (["_by_ffprobe"] if path.suffix in (".ts", ".flv", ".avi") else [])
    assert_as_by_the_programs(path, found)


def test_an_edit_list_and_a_rotation(tmp_path, launches):
    whole = encode(tmp_path / "a.mp4", *PYRAMID)
    run_ffmpeg("-ss", 0.7, "-i", whole, "-c", "copy", path := tmp_path / "b.mp4")
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(data)
    found = read(path)
    assert (launches, found[0].width) == ([], 64)
    assert_as_by_the_programs(path, found)


@pytest.mark.parametrize(
    "options",
    [(*PYRAMID, "-bsf:v", "setts=pts=DTS"), (*PYRAMID, "-flags", "+ildct+ilme")],
    ids=["times of decoding", "interlaced"],
)
def test_what_is_in_doubt_is_left_to_ffmpeg(tmp_path, launches, options):
    found = read(path := encode(tmp_path / "a.mp4", *options))
    assert launches.count("run_ffmpeg") == 2
    assert_as_by_the_programs(path, found)


def test_ffmpeg_goes_on_where_the_worker_declines(tmp_path, launches):
    parts = [encode(tmp_path / f"{size}.h264", "-s", size, *x264("bframes=0")) for size in ("96x64", "48x32")]
    (joined := tmp_path / "joined.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    run_ffmpeg("-r", 30, "-i", joined, "-c", "copy", path := tmp_path / "a.mkv")
    info = probe(path)
    frames = jpeg_frames(path, info)
    first = [next(frames) for _ in range(5)]
    assert launches == []
    assert len([*first, *frames]) == 9
    assert launches == ["run_ffmpeg"]
    assert_as_by_the_programs(path, read(path))


def test_most_pictures_are_not_decoded(tmp_path, monkeypatch):
    decoded, frames = [], sparse._frames
    monkeypatch.setattr(pictures, "in_worker", lambda job, *args: job(*args))
    monkeypatch.setattr(sparse, "_frames", lambda *args: (decoded.append(f) or f for f in frames(*args)))
    path = encode(tmp_path / "a.mp4", *PYRAMID)
    assert len(list(jpeg_frames(path, probe(path)))) == 5
    assert 5 < len(decoded) < 132 / 3


def test_threads_change_nothing(tmp_path, launches):
    info = probe(path := encode(tmp_path / "a.mp4", *PYRAMID))
    assert list(jpeg_frames(path, info, threads=4)) == list(jpeg_frames(path, info))
    assert launches == []
