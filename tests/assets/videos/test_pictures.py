"""The right picture at the right time, upright and in the right colours."""

import struct
from bisect import bisect_right
from fractions import Fraction
from math import ceil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from showtell.assets.videos import pictures
from showtell.assets.videos.decode import jpeg_frames, jpeg_frames_at
from showtell.assets.videos.probe import probe
from tests.footage import H264, RED, draw, pixels, read_time, run_ffmpeg, write_video

HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=error")
VP9 = ("-c:v", "libvpx-vp9", "-deadline", "realtime")
AV1 = ("-c:v", "libaom-av1", "-cpu-used", 8, "-usage", "realtime")
MPEG4 = ("-c:v", "mpeg4", "-q:v", 2, "-bf", 2)


pytestmark = pytest.mark.usefixtures("either_way")


def frames(path):
    return [pixels(frame) for frame in jpeg_frames(path, probe(path))]


def times(path):
    return [read_time(frame) for frame in frames(path)]


def assert_shows(picture, expected):
    assert picture.shape == expected.shape
    assert np.abs(picture.astype(int) - expected).mean() < 6


@pytest.mark.parametrize(
    ("container", "codec", "pixel_format"),
    [
        ("mov", H264, "yuv420p"),
        ("avi", H264, "yuv420p"),
        ("mpegts", H264, "yuv420p"),
        ("matroska", H264, "yuv422p10le"),
        ("mp4", HEVC, "yuv420p10le"),
        ("webm", VP9, "yuv420p"),
        ("mp4", AV1, "yuv420p"),
        ("avi", MPEG4, "yuv420p"),
        ("avi", ("-c:v", "mjpeg", "-q:v", 2), "yuvj420p"),
    ],
)
def test_codecs_and_containers_whatever_the_suffix(tmp_path, container, codec, pixel_format):
    options = ("-pix_fmt", pixel_format, "-f", container)
    path = write_video(tmp_path / "a.mp4", 2.1, codec=codec, options=options)
    found = frames(path)
    assert [read_time(frame) for frame in found] == [0, 1, 2]
    assert_shows(found[2], draw(2))


@pytest.mark.parametrize("name", ["a.mkv", "a.webm"])
def test_an_audio_encoders_run_up_does_not_move_the_clock(tmp_path, name):
    assert times(write_video(tmp_path / name, audio_s=3)) == [0, 1, 2]


def test_ntsc_rate_never_shows_the_future(tmp_path):
    assert times(write_video(tmp_path / "a.mp4", 2.5, fps=Fraction(30000, 1001))) == [0, 0.968, 1.969]


def test_a_single_picture(tmp_path):
    assert times(write_video(tmp_path / "a.mp4", 0.1, start_s=7)) == [7]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_picture_that_starts_late_and_ends_early(tmp_path, name):
    video = write_video(tmp_path / "video.mp4", 2, start_s=1.45)
    sound = ("-f", "lavfi", "-i", "sine=d=5.5:r=48000")
    run_ffmpeg("-itsoffset", 1.45, "-i", video, *sound, "-c:v", "copy", tmp_path / name)
    assert times(tmp_path / name) == [1.45, 1.45, 1.95, 2.95, 3.35, 3.35]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_timestamps_that_start_far_from_zero(tmp_path, name):
    assert times(write_video(tmp_path / name, options=("-output_ts_offset", 100))) == [0, 1, 2]


def test_broadcast_timestamps_that_wrap_around(tmp_path):
    path = write_video(tmp_path / "a.ts", options=("-output_ts_offset", round(2**33 / 90000 - 3)))
    assert times(path) == [0, 1, 2]


def test_trimmed_by_stream_copy(tmp_path):
    run_ffmpeg(
        "-ss", 1.5, "-i", write_video(tmp_path / "a.mp4", 4, audio_s=4), "-c", "copy", tmp_path / "b.mp4"
    )
    assert probe(tmp_path / "b.mp4").duration_s == 2.5
    assert times(tmp_path / "b.mp4") == [1.5, 2.5, 3.5]


@pytest.mark.parametrize("aspect", [0, 1])
def test_joined_recordings_of_different_sizes(tmp_path, aspect):
    options = ("-vf", f"setsar={aspect}")
    sizes = [(128, 96), (256, 192), (192, 72), (128, 96)]
    parts = [
        write_video(tmp_path / f"{n}.ts", 2, size=size, start_s=2 * n, options=options)
        for n, size in enumerate(sizes)
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    found = frames(path)
    assert len(found) == 8
    for second in (0, 1, 2, 3, 6, 7):
        assert read_time(found[second]) == second
        assert_shows(found[second], draw(second))
    assert read_time(found[5][24:72]) == 5
    assert found[5][:20].max() < 10  # black bars, not a stretched picture


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), lambda picture: np.rot90(picture, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda picture: np.rot90(picture, 2)),
        ((-1, 0, 0, 1), np.fliplr),
    ],
)
def test_rotation_with_non_square_pixels(tmp_path, matrix, turn):
    path = write_video(tmp_path / "a.mp4", 2, options=("-vf", "setsar=2"))
    data = bytearray(path.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    assert_shows(frames(path)[1], turn(draw(1, (256, 96))))


@pytest.mark.parametrize(("aspect", "width"), [("0", 128), ("3/2", 192), ("3/4", 96)])
def test_pixel_aspect(tmp_path, aspect, width):
    path = write_video(tmp_path / "a.mkv", 2, options=("-vf", f"setsar={aspect}"))
    assert_shows(frames(path)[1], draw(1, (width, 96)))


def test_odd_sizes(tmp_path):
    path = write_video(tmp_path / "a.webm", 2, size=(161, 121))
    assert_shows(frames(path)[1], draw(1, (161, 121)))


def test_interlacing_leaves_no_comb(tmp_path):
    options = ("-vf", "interlace=lowpass=0", "-flags", "+ildct+ilme")
    found = frames(write_video(tmp_path / "a.ts", fps=50, options=options))
    assert [read_time(frame) for frame in found] == [0, 1, 2]
    assert np.abs(np.diff(found[1][4:40].astype(int), axis=0)).mean() < 3


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_keeps_its_colours(tmp_path, transfer):
    colour = np.array([180, 90, 50])
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = 203 * to_bt2020 @ (colour / 255) ** 2.4
    if transfer == "smpte2084":
        power = (light / 10000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = (light / 1000) ** (1 / 1.2)
        signal = np.sqrt(3 * scene)
        signal[scene > 1 / 12] = 0.17883277 * np.log(12 * scene[scene > 1 / 12] - 0.28466892) + 0.55991073
    tags = f"setparams=color_trc={transfer}:color_primaries=bt2020:colorspace=bt2020nc"
    run_ffmpeg(
        *("-f", "rawvideo", "-pix_fmt", "rgb48le", "-s", "64x64", "-i", "pipe:", *HEVC),
        *("-vf", f"scale=out_color_matrix=bt2020,format=yuv420p10le,{tags}", tmp_path / "a.mp4"),
        stdin=np.tile((signal * 65535).astype("<u2"), 64 * 64 * 3).tobytes(),
    )
    assert frames(tmp_path / "a.mp4")[0][32, 32].tolist() == pytest.approx(colour, abs=8)


def test_hd_colours(tmp_path):
    options = ("-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709")
    picture = frames(write_video(tmp_path / "a.mp4", 1, options=options))[0]
    assert picture[72, 32].tolist() == pytest.approx(RED, abs=4)


@settings(derandomize=True, deadline=None, max_examples=12, database=None)
@given(
    shown=st.sets(st.integers(1, 239), min_size=3, max_size=30),
    asked=st.lists(st.integers(-100, 1300), min_size=1, max_size=30),
    name=st.sampled_from(["a.mp4", "a.mkv"]),
)
def test_variable_frame_rate(tmp_path_factory, shown, asked, name):
    shown = [0, *sorted(shown)]
    options = ("-vf", "select='" + "+".join(f"eq(n,{n})" for n in shown) + "'", "-fps_mode", "vfr")
    path = write_video(tmp_path_factory.mktemp("vfr") / name, 12, fps=20, size=(64, 32), options=options)
    info = probe(path)

    def on_screen(time_s):
        return shown[max(bisect_right([n / 20 for n in shown], time_s) - 1, 0)] / 20

    assert info.duration_s > shown[-1] / 20
    assert list(map(read_time, jpeg_frames(path, info))) == list(map(on_screen, range(ceil(info.duration_s))))
    times_s = [time / 100 for time in sorted(asked)]
    assert list(map(read_time, jpeg_frames_at(path, info, times_s))) == list(map(on_screen, times_s))


def test_thousands_of_times(tmp_path):
    path = write_video(tmp_path / "a.mp4", 7, size=(64, 16))
    times_s = [n / 500 for n in range(pictures.TIMES_PER_RUN + 400)]
    found = pictures.pictures_at_times(path, probe(path), times_s, pictures.Output((64, 16), np.asarray))
    assert list(map(read_time, found)) == [n // 50 / 10 for n in range(len(times_s))]
    assert list(jpeg_frames_at(path, probe(path), [])) == []
    with pytest.raises(ValueError, match="ascending"):
        list(jpeg_frames_at(path, probe(path), [2, 1]))


@settings(derandomize=True, database=None)
@given(milliseconds=st.integers(1, 86_400_000), fps=st.sampled_from([1, 2, 8, 10, 12.5, 25]))
def test_count_times(milliseconds, fps):
    assert pictures.count_times(milliseconds / 1000, fps) == ceil(
        Fraction(milliseconds, 1000) * Fraction(fps)
    )
