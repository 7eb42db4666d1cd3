"""Run ffmpeg or ffprobe on one file, and tell the file's faults from the machine's."""

import mmap
import os
import re
import selectors
import signal
import subprocess
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import ffmpeg
from ffmpeg.nodes import FilterableStream, OutputStream

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.source_files import read_through

STALL_S = 60.0
START_S = 60.0
TICK_S = 1.0  # silence is counted in these, so that a pause of the whole run counts as one
LOG_BYTES = 8192  # a damaged file logs a line for every frame

# ffmpeg picks a format by content. None of these refers to other files, as playlists and concat scripts do.
FORMATS = "asf,avi,dv,flv,matroska,mov,mpeg,mpegts,mxf,ogg"
INPUT_OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "file"}
FILE = "<file>"  # stands for the file in a command: ffmpeg-python cannot hold a name that is not UTF-8
Filter = tuple[str, Mapping[str, object]]  # a name and options, for the ffmpeg program and PyAV alike

MACHINE_FAULT = re.compile(
    r".*(no decoder found|Decoder \(codec .*\) not found|Unknown encoder|No such filter|Unrecognized option"
    r"|Option not found|output format|shared libraries|Library not loaded|symbol lookup error"
    r"|Permission denied|No space left|Too many open files|Resource temporarily unavailable).*"
)
# These count whatever the exit code: ffmpeg may take them for the file's end, or just drop a picture.
DRIVE_FAULT = re.compile(
    r".*(Stale (NFS )?file handle|Transport endpoint is not connected|No such device|Device not configured"
    r"|Host is down|No route to host|(Connection|Operation) timed out|Software caused connection abort).*"
)
NO_MEMORY = re.compile(r"Cannot allocate memory|[Oo]ut of memory|bad_alloc")
READ_ERROR = re.compile(r"Input/output error|I/O error|Read error")  # also said of some damaged files
LARGEST_ALLOCATION = 2**31  # bytes; ffmpeg itself refuses more
CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE)  # any other signal comes from outside the file
INTERRUPTED = 255  # ffmpeg's exit code when it catches a signal

TRUNCATED = "The file is truncated"
PLAYLIST = "This is a playlist, not a video. Download the video that it names."
REMEDY = "Download or copy it again."
REASONS = {
    r"\[(hls|dash|concat|imf|sdp) @.*not on whitelist": PLAYLIST,
    r"not on whitelist": "This is not a video file: it holds only audio, a picture, text or a bare stream.",
    r"moov atom not found": f"{TRUNCATED} or is not a video: it has no MP4 index. {REMEDY}",
    r"partial file|File ended prematurely": f"{TRUNCATED}: it ends in the middle of its data. {REMEDY}",
    r"Invalid UTF-8 in decoded subtitles": (
        "The embedded subtitles are not in UTF-8. Extract them to a file beside the video: "
        "ffmpeg -i talk.mkv -map 0:s:0 -c copy talk.srt"
    ),
    # A hole, which ffmpeg would step over while the picture froze. A few bad pictures are let through.
    r"first byte of an EBML number|(?s:\A(?>.*?Invalid NAL unit size){10})": (
        f"The file is damaged or truncated: part of its data is missing. {REMEDY}"
    ),
}


class Interrupted(ShowtellError):
    """By Ctrl-C or another signal, so no other way should be tried."""


def ffmpeg_input(**options: Any) -> FilterableStream:
    """The start of a command for `run_ffmpeg`."""
    return ffmpeg.input(FILE, **INPUT_OPTIONS, **options)


def run_ffmpeg(output: OutputStream, path: Path, extra_s: float = 0.0) -> Generator[bytes]:
    # With this threshold ffmpeg keeps every gap in the timestamps, for `breaks` to decide on.
    return run(output.compile(["ffmpeg", "-v", "error", "-dts_delta_threshold", "1e9"]), path, extra_s)


def run(command: list[str], path: Path, extra_s: float = 0.0) -> Generator[bytes]:
    """Yield the command's output as it comes. Closing the generator ends the process.

    The process may stay silent for `STALL_S + extra_s` seconds, not counting the time that the caller takes.
    A `BadFile` from here is a suspicion, which `blame` checks.
    """
    read_errors: list[str] = []
    yield from _run_once(command, path, extra_s, read_errors)
    if read_errors:  # ffmpeg ended well, but its output may stop where the drive failed
        read_through(path)
        again: list[str] = []
        deque(_run_once(command, path, extra_s, again), maxlen=0)
        if not again:
            raise ShowtellError(f"The drive failed while {path} was read ({read_errors[0]}). Run again.")


def require_working(program: str) -> None:
    """A program that fails with no file at all says nothing about a file."""
    try:
        subprocess.run(
            [program, "-version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=START_S, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise ShowtellError(f"{program} does not work on this machine: {error}") from error


def _run_once(command: list[str], path: Path, extra_s: float, read_errors: list[str]) -> Generator[bytes]:
    url = f"file:{path.absolute()}"  # which ffmpeg cannot take for an option or another protocol
    command = [url if word == FILE else word for word in command]
    try:
        path.open("rb").close()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
        )
    except OSError as error:
        remedy = " Install ffmpeg and put it on the PATH." if error.filename == command[0] else ""
        raise ShowtellError(f"Cannot run {command[0]} on {path}: {error}.{remedy}") from error
    log = bytearray()
    with process:
        try:
            assert process.stdout and process.stderr
            yield from _read(process.stdout, process.stderr, log, STALL_S + extra_s)
            process.wait(STALL_S)
        except TimeoutError, subprocess.TimeoutExpired:
            raise BadFile(f"{command[0]} hung on this file and was stopped. Re-encode it.") from None
        finally:
            process.kill()
    # The name goes first: it may hold any words, and a reason is shared by all copies of the file.
    text = log.replace(os.fsencode(url), b"the file").decode(errors="replace")
    _raise_for_machine(command[0], path, process.returncode, text)
    _raise_for_file(command[0], process.returncode, text)
    read_errors += READ_ERROR.findall(text)


def records(chunks: Generator[bytes], size: int) -> Generator[bytes]:
    """Regroup output into pieces of `size` bytes. The last may be shorter."""
    buffer = bytearray()
    try:
        for chunk in chunks:
            buffer += chunk
            while len(buffer) >= size:
                yield bytes(buffer[:size])
                del buffer[:size]
    finally:
        chunks.close()
    if buffer:
        yield bytes(buffer)


def _read(stdout: IO[bytes], stderr: IO[bytes], log: bytearray, patience_s: float) -> Iterator[bytes]:
    with selectors.DefaultSelector() as selector:
        selector.register(stdout, selectors.EVENT_READ)
        selector.register(stderr, selectors.EVENT_READ)
        silent_s = 0.0
        while selector.get_map():
            if silent_s >= patience_s:
                raise TimeoutError
            began_s = time.monotonic()
            ready = selector.select(min(TICK_S, patience_s - silent_s))
            silent_s += min(TICK_S, time.monotonic() - began_s)
            for key, _ in ready:
                chunk = os.read(key.fd, 1 << 16)
                if not chunk:
                    selector.unregister(key.fileobj)
                elif key.fileobj is stdout:
                    yield chunk
                    silent_s = 0.0
                else:
                    log += chunk
                    del log[LOG_BYTES // 2 : -LOG_BYTES // 2]


def raise_for_signal(program: str, path: Path, exit_code: int) -> None:
    if exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL):  # the second is a wrapper script's way to say it
        raise ShowtellError(f"{program} was killed while it read {path}, most likely for lack of memory.")
    if exit_code < 0 and -exit_code not in CRASHES:
        raise Interrupted(f"{program} was interrupted ({signal.strsignal(-exit_code)}).")


def _raise_for_machine(program: str, path: Path, exit_code: int, log: str) -> None:
    raise_for_signal(program, path, exit_code)
    # ffmpeg 8 also exits with 255 when a parser returns -1, which it prints as "not permitted".
    if exit_code == INTERRUPTED and "Operation not permitted" not in log:
        raise Interrupted(f"{program} was interrupted.")
    if fault := DRIVE_FAULT.search(log):
        raise ShowtellError(f"The drive failed while {path} was read: {_plain(fault[0])}")
    # A damaged MP4 header may ask for more than ffmpeg ever allows.
    if NO_MEMORY.search(log) and not ("error reading header" in log and _has_memory()):
        raise ShowtellError(
            f"{program} ran out of memory on {path}. If that happens with memory to spare, remove the file."
        )
    if exit_code and (fault := MACHINE_FAULT.search(log)):
        raise ShowtellError(f"{program} cannot do its work on this machine: {_plain(fault[0])}")


def _has_memory() -> bool:
    try:
        mmap.mmap(-1, LARGEST_ALLOCATION, mmap.MAP_PRIVATE).close()  # never touched, so it costs nothing
    except OSError:
        return False
    return True


def _raise_for_file(program: str, exit_code: int, log: str) -> None:
    for pattern, reason in REASONS.items():
        if re.search(pattern, log):  # whatever the exit code: it is 0 for half an MP4
            raise BadFile(reason)
    if exit_code < 0:
        raise BadFile(f"{program} crashed on this file ({signal.strsignal(-exit_code)}). Re-encode it.")
    if exit_code:
        first_line = _plain(log.partition("\n")[0])[:200]
        raise BadFile(f"This is not a video, or it is damaged ({program}: {first_line}). {REMEDY}")


def _plain(line: str) -> str:
    return re.sub(r"\[[^]]* @ \w+\] ", "", line).strip()
