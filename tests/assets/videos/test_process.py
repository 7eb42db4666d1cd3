import itertools
import os
import sys
from types import SimpleNamespace

import pytest

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.videos import process


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"abc")
    return tmp_path / "a.mp4"


def test_a_hang_costs_the_file_even_if_it_keeps_logging(path, monkeypatch):
    monkeypatch.setattr(process, "STALL_S", 0.2)
    for script in ["exec sleep 100", "while :; do echo busy >&2; sleep 0.02; done"]:
        with pytest.raises(BadFile, match="hung"):
            list(process.run(["sh", "-c", script], path))


def test_time_in_which_the_run_was_suspended_is_no_hang(path, monkeypatch):
    hours = itertools.count(step=3600)
    monkeypatch.setattr(process, "time", SimpleNamespace(monotonic=lambda: next(hours)))
    assert b"".join(process.run(["sh", "-c", "echo busy >&2; sleep 0.1; echo done"], path)) == b"done\n"


def test_a_crash_costs_the_file(path):
    with pytest.raises(BadFile, match=r"crashed.*Segmentation"):
        list(process.run(["sh", "-c", "ulimit -c 0; kill -SEGV $$"], path))


def test_exit_code_255_is_not_always_an_interruption(path):
    with pytest.raises(BadFile, match="damaged"):
        list(
            process.run(
                ["sh", "-c", "echo 'Error opening input: Operation not permitted' >&2; exit 255"], path
            )
        )


def test_a_flood_of_messages_does_not_block(path):
    script = "import sys; sys.stderr.write('noise\\n' * 100_000); print('done')"
    assert b"".join(process.run([sys.executable, "-c", script], path)) == b"done\n"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["no-such-ffmpeg"], "Install ffmpeg"),
        (
            ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "color", "-vf", "nope", "-f", "null", "-"],
            "No such filter",
        ),
        (["sh", "-c", "echo 'Decoding requested, but no decoder found for: av1' >&2; exit 234"], "av1"),
        (["sh", "-c", "echo 'Decoder (codec av1) not found for input stream' >&2; exit 1"], "av1"),
        (["sh", "-c", "echo 'No space left on device' >&2; exit 1"], "No space"),
        (["sh", "-c", "exit 255"], "interrupted"),
        (["sh", "-c", "kill -KILL $$"], "lack of memory"),
        (["sh", "-c", "exit 137"], "lack of memory"),
        (["sh", "-c", "ulimit -c 0; kill -XFSZ $$"], "size limit"),
        (["sh", "-c", "ulimit -c 0; kill -ILL $$"], "Illegal instruction"),
        (["sh", "-c", "echo 'Error while filtering: Cannot allocate memory' >&2"], "out of memory"),
        (["sh", "-c", "echo 'std::bad_alloc' >&2; ulimit -c 0; kill -ABRT $$"], "out of memory"),
        (["sh", "-c", "echo 'partial file' >&2; echo 'Stale file handle' >&2"], "drive failed"),
    ],
)
def test_the_machines_faults_are_not_the_files(path, command, expected):
    with pytest.raises(ShowtellError, match=expected) as error:
        list(process.run(command, path))
    assert not isinstance(error.value, BadFile)


def test_a_file_that_cannot_be_opened_is_not_set_aside(tmp_path):
    with pytest.raises(ShowtellError, match="No such file") as error:
        list(process.run(["true"], tmp_path / "gone.mp4"))
    assert not isinstance(error.value, BadFile)


def test_closing_early_ends_the_process(path):
    output = process.run(["sh", "-c", "echo $$; exec sleep 100"], path)
    pid = int(next(output))
    output.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
