"""Run ffmpeg or ffprobe on one file, and tell the file's faults from the machine's."""

import os
import re
import selectors
import signal
import subprocess
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

import ffmpeg
from ffmpeg.nodes import FilterableStream, OutputStream

from showtell.assets.errors import BadFile, ShowtellError

STALL_S = 60.0
LOG_BYTES = 8192  # a damaged file logs a line for every frame

# ffmpeg picks a format by content. None of these refers to other files, as playlists and concat scripts do.
FORMATS = "asf,avi,dv,flv,matroska,mov,mpeg,mpegts,mxf,ogg"
INPUT_OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "file"}
FILE = "<file>"  # stands for the file in a command: ffmpeg-python cannot hold a name that is not UTF-8

MACHINE_FAULT = re.compile(
    r".*(no decoder found|Decoder \(codec .*\) not found|Unknown encoder|No such filter|Unrecognized option"
    r"|Option not found|output format|shared libraries|Library not loaded|symbol lookup error"
    r"|Permission denied|No space left|Too many open files|Resource temporarily unavailable).*"
)
INTERRUPTED = (
    255,
    -signal.SIGINT,
    -signal.SIGTERM,
    -signal.SIGHUP,
)  # ffmpeg catches these and exits with 255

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


def ffmpeg_input(**options: Any) -> FilterableStream:
    """The start of a command for `run_ffmpeg`."""
    return ffmpeg.input(FILE, **INPUT_OPTIONS, **options)


def run_ffmpeg(output: OutputStream, path: Path, extra_s: float = 0.0) -> Generator[bytes, None, None]:
    # With this threshold ffmpeg keeps every gap in the timestamps, for `breaks` to decide on.
    return run(output.compile(["ffmpeg", "-v", "error", "-dts_delta_threshold", "1e9"]), path, extra_s)


def run(command: list[str], path: Path, extra_s: float = 0.0) -> Generator[bytes, None, None]:
    """Yield the command's output as it comes. Closing the generator ends the process.

    The process may stay silent for `STALL_S + extra_s` seconds, not counting the time that the caller takes.
    """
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
        except (TimeoutError, subprocess.TimeoutExpired):
            raise BadFile(f"{command[0]} hung on this file and was stopped. Re-encode it.") from None
        finally:
            process.kill()
    # The name goes first: it may hold any words, and a reason is shared by all copies of the file.
    text = log.replace(os.fsencode(url), b"the file").decode(errors="replace")
    _raise_for(command[0], process.returncode, text)


def records(chunks: Generator[bytes, None, None], size: int) -> Generator[bytes, None, None]:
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
        deadline = time.monotonic() + patience_s
        while selector.get_map():
            for key, _ in selector.select(deadline - time.monotonic()):
                chunk = os.read(key.fd, 1 << 16)
                if not chunk:
                    selector.unregister(key.fileobj)
                elif key.fileobj is stdout:
                    yield chunk
                    deadline = time.monotonic() + patience_s
                else:
                    log += chunk
                    del log[LOG_BYTES // 2 : -LOG_BYTES // 2]
            if time.monotonic() >= deadline:
                raise TimeoutError


def _raise_for(program: str, exit_code: int, log: str) -> None:
    # ffmpeg 8 also exits with 255 when a parser returns -1, which it prints as "not permitted".
    if exit_code in INTERRUPTED and "Operation not permitted" not in log:
        raise ShowtellError(f"{program} was interrupted.")
    if exit_code and (fault := MACHINE_FAULT.search(log)):
        raise ShowtellError(f"{program} cannot do its work on this machine: {_plain(fault[0])}")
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
