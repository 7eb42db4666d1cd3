"""What ffprobe would say of an ordinary MP4 or Matroska file, without its launch. This runs in a worker."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from showtell.assets.videos.packets import Track
from showtell.assets.videos.worker import Declined, open_video

# The commonest values of ffmpeg's enumerations, by ffprobe's names. Any other makes the worker decline.
TRANSFERS = {1: "bt709", 2: None, 6: "smpte170m", 13: "iec61966-2-1", 16: "smpte2084", 18: "arib-std-b67"}
FIELD_ORDERS = {0: None, 1: "progressive"}


def plain_packets(path: Path, header_only: bool) -> Iterator[tuple[dict[str, Any], dict[int, Track]]]:
    """One item, as from `read_packets`."""
    with open_video(path) as container:
        name = container.format.name
        if not name.startswith(("mov", "matroska")):
            raise Declined
        times = {"start_time": container.start_time, "duration": container.duration}
        file = {key: value / av.time_base for key, value in times.items() if value is not None}
        header = {"format": {"format_name": name, **file}, "streams": list(map(_describe, container.streams))}
        tracks: dict[int, Track] = defaultdict(Track)
        ticks_s = [float(stream.time_base or 0) for stream in container.streams]
        for packet in () if header_only else container.demux():
            if packet.pts is None and not packet.size:  # marks a stream's end
                continue
            # Versions of ffmpeg differ on where a Matroska file starts whose sound has a run-up.
            if packet.pts is None or (packet.pts < 0 and name.startswith("matroska")):
                raise Declined
            if not packet.is_discard:
                tick_s = ticks_s[packet.stream_index]
                dts_s = None if packet.dts is None else round(packet.dts * tick_s, 6)
                duration_s = round((packet.duration or 0) * tick_s, 6)
                tracks[packet.stream_index].add(round(packet.pts * tick_s, 6), dts_s, duration_s)
    yield header, tracks


def _describe(stream: Stream) -> dict[str, Any]:
    marks = {
        mark: int(Disposition[mark] in stream.disposition) for mark in ("default", "forced", "attached_pic")
    }
    said: dict[str, Any] = {"index": stream.index, "codec_type": stream.type, "disposition": marks}
    said["tags"] = dict(stream.metadata)
    if stream.start_time is not None:
        said["start_time"] = round(float(stream.start_time * stream.time_base), 6)
    if stream.codec_context:
        said["codec_name"] = stream.codec_context.codec.canonical_name
    elif stream.type not in ("attachment", "data"):
        raise Declined  # the ffmpeg program may know the codec
    if isinstance(stream, VideoStream):
        decoder, aspect = stream.codec_context, stream.sample_aspect_ratio
        said |= {
            "width": decoder.width,
            "height": decoder.height,
            "color_transfer": TRANSFERS[decoder.color_trc],
            "field_order": FIELD_ORDERS[decoder.field_order],
        }
        if aspect:
            said["sample_aspect_ratio"] = f"{aspect.numerator}:{aspect.denominator}"
        if matrix := decoder.coded_side_data.get("display_matrix"):
            rows = "0: {} {} {} 1: {} {} {} 2: {} {} {}".format(*struct.unpack("9i", matrix))
            said["side_data_list"] = [{"displaymatrix": rows}]
    return said
