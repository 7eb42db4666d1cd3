"""Read a file's header and the times of all its packets, in one launch of ffprobe and with no decoding.

Headers lie: half an MP4 claims its full length, and a browser's recording claims none.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from showtell.assets.videos.process import FILE, INPUT_OPTIONS, run

ENTRIES = (
    "packet=stream_index,pts_time,dts_time,duration_time,flags"
    ":stream=index,codec_type,codec_name,width,height,sample_aspect_ratio,color_transfer,start_time"
    ",field_order,time_base,nb_frames"
    ":stream_disposition:stream_tags=language:stream_side_data=displaymatrix"
    ":format=format_name,start_time,duration"
)
FIELD = re.compile(r'"(\w+)": "?([^",\s]+)')


@dataclass
class Track:
    """What the packets of one stream add up to. Times are the file's own, in seconds."""

    packets: int = 0
    first_s: float = math.inf
    last_s: float = -math.inf  # when the last packet begins
    end_s: float = -math.inf
    jumps_s: float = 0.0  # the sum of the breaks that ffmpeg closes in a broadcast format
    _next_dts_s: float | None = None
    _closed_end_s: float = -math.inf

    def add(self, pts_s: float, dts_s: float, duration_s: float) -> None:
        if self._next_dts_s is not None:
            jump_s = dts_s - self._next_dts_s
            # ffmpeg's own rule, in ts_discontinuity_detect of fftools/ffmpeg_demux.c.
            if jump_s < -0.1 or jump_s > 10:
                self.jumps_s += jump_s
        self._next_dts_s = dts_s + duration_s
        self.packets += 1
        self.first_s = min(self.first_s, pts_s)
        self.last_s = max(self.last_s, pts_s)
        self.end_s = max(self.end_s, pts_s + duration_s)
        self._closed_end_s = max(self._closed_end_s, pts_s + duration_s - self.jumps_s)

    def closed(self) -> "Track":
        """The track as it plays once its breaks are closed, as in two recordings joined byte by byte."""
        last_s = self._closed_end_s - (self.end_s - self.last_s)
        return Track(self.packets, self.first_s, last_s, self._closed_end_s)


def read_packets(path: Path, header_only: bool = False) -> tuple[dict[str, Any], dict[int, Track]]:
    """ffprobe's `streams` and `format`, and a track for each stream index."""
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
    pts = packet.get("pts_time", packet.get("dts_time"))
    if pts is not None and "D" not in packet["flags"]:  # D: cut away by an edit list
        tracks[int(packet["stream_index"])].add(
            float(pts), float(packet.get("dts_time", pts)), float(packet.get("duration_time", 0))
        )


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        *lines, rest = (rest + chunk.decode(errors="replace")).split("\n")
        yield from lines
