"""Read a file's header and the times of all its packets, with no decoding.

Headers lie: half an MP4 claims its full length, and a browser's recording claims none.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from showtell.assets.videos.process import FILE, INPUT_OPTIONS, run
from showtell.assets.videos.worker import Declined, in_worker

ENTRIES = (
    "packet=stream_index,pts_time,dts_time,duration_time,flags,pos,size"
    ":stream=index,codec_type,codec_name,width,height,sample_aspect_ratio,color_transfer,start_time"
    ",field_order,time_base,nb_frames"
    ":stream_disposition:stream_tags=language:stream_side_data=displaymatrix"
    ":format=format_name,start_time,duration"
)
FIELD = re.compile(r'"(\w+)": "?([^",\s]+)')
GAP_S = 10  # a longer gap may be a break; this is ffmpeg's default dts_delta_threshold


@dataclass
class Span:
    """Packets with no gap over `GAP_S` between them."""

    first_s: float
    last_s: float
    end_s: float
    moved_s: float  # what ffmpeg adds to their times in a broadcast format, having closed the jumps back


@dataclass
class Track:
    """What the packets of one stream add up to. Times are the file's own, in seconds."""

    packets: int = 0
    first_s: float = math.inf
    last_s: float = -math.inf  # when the last packet begins
    end_s: float = -math.inf
    end_byte: int = 0  # about where in the file the packets end
    runs: list[list[Span]] = field(default_factory=lambda: [[]])  # a new one wherever the times jump back
    _moved_s: float = 0.0
    _dts_s: float = -math.inf
    _duration_s: float = 0.0
    _last_duration_s: float = 0.0

    def add(self, pts_s: float, dts_s: float | None, duration_s: float) -> None:
        if dts_s is not None:
            if dts_s + 0.1 < self._dts_s:  # ffmpeg's rule, in ts_discontinuity_detect of ffmpeg_demux.c
                self._moved_s += self._dts_s + self._duration_s - dts_s
                self.runs.append([])
            self._dts_s, self._duration_s = dts_s, duration_s
        self._add_to_span(pts_s, pts_s + duration_s)
        self.packets += 1
        self.first_s = min(self.first_s, pts_s)
        if pts_s >= self.last_s:
            self.last_s, self._last_duration_s = pts_s, duration_s
        self.end_s = max(self.end_s, pts_s + duration_s)

    def ignore_decoding_steps(self) -> None:
        """End with the last picture, where a duration is only the step to the next packet's dts.

        Among reordered pictures that step belongs to another picture. Only the final packet has no next.
        """
        hold_s = self._last_duration_s
        if self._duration_s and abs(self._duration_s - hold_s) > 0.002:  # more than rounding
            hold_s = self._duration_s
        self.end_s = self.last_s + hold_s

    def _add_to_span(self, pts_s: float, end_s: float) -> None:
        for span in self.runs[-1][-2:]:  # a reordered picture may belong before the gap
            if span.first_s - GAP_S <= pts_s <= span.end_s + GAP_S:
                span.first_s, span.last_s = min(span.first_s, pts_s), max(span.last_s, pts_s)
                span.end_s = max(span.end_s, end_s)
                return
        self.runs[-1].append(Span(pts_s, pts_s, end_s, self._moved_s))


def read_packets(path: Path, header_only: bool = False) -> tuple[dict[str, Any], dict[int, Track]]:
    """ffprobe's `streams` and `format`, and a track for each stream index."""
    from showtell.assets.videos.plain_packets import plain_packets  # PyAV is slow to import

    with suppress(Declined):
        [found] = in_worker(plain_packets, path, header_only)
        return found
    return _by_ffprobe(path, header_only)


def _by_ffprobe(path: Path, header_only: bool) -> tuple[dict[str, Any], dict[int, Track]]:
    options = [word for name, value in INPUT_OPTIONS.items() for word in (f"-{name}", value)]
    if header_only:
        options += ["-read_intervals", "%+#1"]
    # ffmpeg.probe() would hold every packet in memory, and has no stall timeout.
    command = ["ffprobe", "-v", "error", *options, "-show_entries", ENTRIES, "-of", "json=compact=1"]
    tracks: dict[int, Track] = defaultdict(Track)
    header: list[str] = []
    with closing(run([*command, FILE], path)) as output:
        for line in _lines(output):
            if header or line.startswith('    "streams"'):  # the packets come first, one to a line
                header.append(line)
            elif '"stream_index"' in line:
                _add_packet(tracks, dict(FIELD.findall(line)))
    return json.loads("{" + "\n".join(header)), tracks


def _add_packet(tracks: dict[int, Track], packet: dict[str, str]) -> None:
    track = tracks[int(packet["stream_index"])]
    track.end_byte = max(track.end_byte, int(packet.get("pos", 0)) + int(packet.get("size", 0)))
    pts = packet.get("pts_time", packet.get("dts_time"))
    if pts is not None and "D" not in packet["flags"]:  # D: cut away by an edit list
        dts_s = float(packet["dts_time"]) if "dts_time" in packet else None
        track.add(float(pts), dts_s, float(packet.get("duration_time", 0)))


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        *lines, rest = (rest + chunk.decode(errors="replace")).split("\n")
        yield from lines
