"""Faults of the machine, put in by a script that stands before the real ffmpeg or ffprobe."""

import errno
import os
import shutil
import struct
from contextlib import contextmanager
from pathlib import Path

import pytest

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.narration import subtitles
from showtell.assets.videos import process
from showtell.assets.videos.decode import audio_samples, jpeg_frames
from showtell.assets.videos.probe import probe
from tests.footage import write_video
from tests.projects import computed, rows, run, write_srt

READ_ERROR = "echo 'Error during demuxing: Input/output error' >&2"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = write_video(tmp_path_factory.mktemp("blame") / "a.mp4", audio_s=3)
    return path, probe(path)


@pytest.fixture
def video(original, tmp_path):
    return Path(shutil.copy(original[0], tmp_path)), original[1]


@pytest.fixture
def sabotage(tmp_path, monkeypatch, without_workers):
    """Runs a line of shell before the program: `once`, on `any file`, or `always`."""
    (tmp_path / "bin").mkdir()
    real = {program: shutil.which(program) for program in ("ffmpeg", "ffprobe")}
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    tests = {"once": 'mkdir "$0.ran" 2>&-', "any file": '[ "$1" != -version ]', "always": "true"}

    def sabotage(program, line, when="once"):
        script = tmp_path / "bin" / program
        script.write_text(
            f'#!/bin/sh\nulimit -c 0\nif {tests[when]}; then {line}; fi\nexec "{real[program]}" "$@"'
        )
        script.chmod(0o755)

    return sabotage


@contextmanager
def machines_fault(words):
    with pytest.raises(ShowtellError, match=words) as error:
        yield
    assert not isinstance(error.value, BadFile)


@pytest.mark.parametrize(
    "line", ["exit 0", "kill -SEGV $$", "echo 'partial file' >&2", f"{READ_ERROR}; exit 1"]
)
def test_a_failure_that_does_not_repeat_is_the_machines(video, sabotage, line):
    sabotage("ffmpeg", line)
    with machines_fault("failed once and then worked"):
        list(jpeg_frames(*video))


@pytest.mark.parametrize(("line", "reason"), [("kill -SEGV $$", "crashed"), ("exec sleep 100", "hung")])
def test_a_crash_or_a_hang_that_repeats_is_the_files(video, sabotage, monkeypatch, line, reason):
    monkeypatch.setattr(process, "STALL_S", 0.2 if reason == "hung" else 60)
    sabotage("ffmpeg", line, "any file")
    with pytest.raises(BadFile, match=reason):
        list(jpeg_frames(*video))


@pytest.mark.parametrize("line", ["exit 127", "kill -SEGV $$"])
def test_a_broken_install_condemns_no_video(video, sabotage, line):
    sabotage("ffprobe", line, "always")
    with machines_fault("ffprobe does not work"):
        probe(video[0])


def test_sound_that_a_read_error_cut_short_is_not_kept(video, sabotage):
    sabotage("ffmpeg", f"{READ_ERROR}; exit 0")
    with machines_fault("drive failed"):
        list(audio_samples(*video))
    sabotage("ffmpeg", READ_ERROR, "any file")  # as some formats say at their end
    assert list(audio_samples(*video))


def test_a_broadcast_that_ffprobe_read_half_of_is_not_taken_for_a_short_one(tmp_path, sabotage):
    whole, half = write_video(tmp_path / "a.ts"), tmp_path / "half.ts"
    half.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    sabotage("ffprobe", f"""for a; do shift; [ $a = file:{whole} ] && a={half}; set -- "$@" "$a"; done""")
    with machines_fault("drive failed"):
        probe(whole)
    assert probe(whole).duration_s == 3


def test_a_bad_sector_is_the_drives_fault(video, sabotage, monkeypatch):
    class Unreadable(type(video[0])):
        def open(self, mode):
            file = super().open(mode)
            file.read = bad_sector
            return file

    def bad_sector(size):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    sabotage("ffmpeg", f"{READ_ERROR}; exit 1", "any file")
    with machines_fault("Cannot read .* Input/output error"):
        list(jpeg_frames(Unreadable(video[0]), video[1]))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rm '{}'", "No such file"),
        ("echo cut > '{}'", "changed while"),
        ("echo more >> '{}'", "changed while"),
    ],
)
def test_a_file_that_changes_or_vanishes_meanwhile_is_neither_blamed_nor_used(video, sabotage, line, words):
    sabotage("ffmpeg", line.format(video[0]))
    with machines_fault(words):
        list(jpeg_frames(*video))


def test_a_header_that_asks_for_absurd_memory_is_the_files_fault_if_memory_is_there(video, monkeypatch):
    data = bytearray(video[0].read_bytes())
    struct.pack_into(">I", data, data.rindex(b"stts") + 8, 0x3FFFFFF0)  # the count of entries
    video[0].write_bytes(data)
    with pytest.raises(BadFile, match="damaged"):
        probe(video[0])
    monkeypatch.setattr(process, "LARGEST_ALLOCATION", 2**62)
    with machines_fault("out of memory"):
        probe(video[0])


def test_subtitles_that_are_being_rewritten_or_are_gone_are_not_blamed(tmp_path, monkeypatch):
    def cut_meanwhile(path):
        path.write_text("1\n00:00")
        return path.read_text()

    with machines_fault("No such file"):
        subtitles.read_subtitles(tmp_path / "a.srt")
    write_srt(tmp_path / "a.srt", (0, 2, "Cut the leek."))
    monkeypatch.setattr(subtitles, "read_text", cut_meanwhile)
    with machines_fault("changed while"):
        subtitles.read_subtitles(tmp_path / "a.srt")


def test_the_next_run_retries_what_the_machine_failed(project, sabotage):
    sabotage("ffmpeg", "kill -KILL $$", "any file")
    with machines_fault("killed"):
        run(project, "frames")
    sabotage("ffmpeg", "true")
    assert computed(run(project, "frames")) == {"frames": 3}
    assert rows(project, "failures") == []
