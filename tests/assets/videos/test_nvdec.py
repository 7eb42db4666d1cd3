"""The choice and the fallback. A script before the real ffmpeg plays the GPU's part."""

import os
import shutil
from collections import Counter

import numpy as np
import pytest

from showtell.assets.videos import nvdec
from showtell.assets.videos.decode import clips
from showtell.assets.videos.probe import probe
from showtell.assets.videos.process import Interrupted
from tests.footage import write_video

# Takes NVDEC's options out, and hands the filters NV12 as NVDEC does.
ON_THE_CORES = """for word; do shift
case "$last,$word" in *,-hwaccel*|-hwaccel*,*) ;;
-filter_complex,*) set -- "$@" "[0:0]format=nv12,${word#*]}";; *) set -- "$@" "$word";; esac
last=$word; done"""


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = write_video(tmp_path_factory.mktemp("nvdec") / "a.mp4", nvdec.SHORTEST_S, fps=2)
    return path, probe(path)


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    """Takes what ffmpeg does when asked for NVDEC, and gives a function that lists those launches."""
    real, log = shutil.which("ffmpeg"), tmp_path / "log"
    log.touch()
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(nvdec, "_failures", Counter())

    def gpu(lines):
        (script := tmp_path / "ffmpeg").write_text(
            f'#!/bin/sh\nreal="{real}"\ncase "$*" in *-hwaccel*) echo "$*" >> "{log}"\n{lines};; esac\n'
            'exec "$real" "$@"'
        )
        script.chmod(0o755)
        return lambda: log.read_text().splitlines()

    return gpu


def pixels(video, device):
    return np.stack([clip.pixels for clip in clips(*video, 2, 56, 16, device)])


def test_nvdec_takes_the_chosen_gpu_and_gives_the_same_clips(video, gpu):
    launches = gpu(ON_THE_CORES)
    assert np.array_equal(pixels(video, "cuda:1"), pixels(video, "cpu"))
    [command] = launches()
    assert "-hwaccel cuda -hwaccel_device 1" in command
    assert not nvdec._failures.total()


def test_videos_beyond_the_sessions_go_to_the_cores(video, gpu):
    launches = gpu(ON_THE_CORES)
    running = [clips(*video, 2, 56, 16, "cuda") for _ in range(nvdec.SESSIONS + 1)]
    for found in running:
        next(found)
    assert len(launches()) == nvdec.SESSIONS
    for found in running:
        found.close()
    pixels(video, "cuda")
    assert len(launches()) == nvdec.SESSIONS + 1


def test_short_videos_and_inexact_codecs_go_to_the_cores(tmp_path, gpu):
    launches = gpu("exit 1")
    short = write_video(tmp_path / "short.mp4", 1)
    inexact = write_video(tmp_path / "a.avi", nvdec.SHORTEST_S, fps=2, codec=("-c:v", "mpeg4"))
    for path in (short, inexact):
        pixels((path, probe(path)), "cuda")
    assert launches() == []


@pytest.mark.parametrize(
    "failure",
    [
        "echo 'Cannot load libcuda.so.1' >&2; exit 1",
        "echo 'CUDA_ERROR_OUT_OF_MEMORY: out of memory' >&2; exit 1",
        f'{ON_THE_CORES}\n"$real" "$@" | head -c 200000; exit 1',
    ],
    ids=["no driver", "no memory", "midway"],
)
def test_the_cores_go_on_where_nvdec_fails_and_it_is_given_up(video, gpu, failure):
    launches, expected = gpu(failure), pixels(video, "cpu")
    for _ in range(nvdec.FAILURES_IN_A_ROW + 1):
        assert np.array_equal(pixels(video, "cuda"), expected)
    assert len(launches()) == nvdec.FAILURES_IN_A_ROW


def test_the_real_ffmpeg_gives_the_same_clips_with_or_without_a_gpu(video, gpu):
    launches = gpu("true")
    assert np.abs(pixels(video, "cuda").astype(int) - pixels(video, "cpu")).max() <= 1
    assert len(launches()) == 1


def test_an_interruption_is_not_taken_for_a_failure(video, gpu):
    gpu("kill -TERM $$")
    with pytest.raises(Interrupted):
        pixels(video, "cuda")
