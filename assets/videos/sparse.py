"""Decode only the packets that the wanted pictures need. This runs in a worker.

A first pass reads the packets' times and picks the wanted ones. The second leaves out the pictures that no
other refers to, and each group of pictures after its last wanted one. The pixels are those of a full decode.
"""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.stream import Discard
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from showtell.assets.videos.process import Filter
from showtell.assets.videos.worker import Declined, open_video

# In H.264 and HEVC a key frame may be followed by pictures that refer back past it. An IDR picture is not.
IDR: dict[str, Callable[[int], bool]] = {
    "h264": lambda first_byte: first_byte & 31 == 5,
    "hevc": lambda first_byte: first_byte >> 1 in (19, 20),
}
CLOSED_AT_KEY_FRAMES = {"av1", "vp8", "vp9"}
PROGRESSIVE = (0, 1)  # AVFieldOrder: unknown, progressive


@dataclass(frozen=True)
class Source:
    """The picture stream, as it was probed."""

    index: int
    size: tuple[int, int]
    start_s: float
    last_s: float


@dataclass(frozen=True)
class Plan:
    pts: np.ndarray  # of the picture on screen at each wanted time
    wanted: np.ndarray  # for each packet, whether it holds one of those
    needed: np.ndarray  # for each packet, whether it or a later one in its group is wanted


def sparse_pictures[Item](
    path: Path,
    source: Source,
    times_s: np.ndarray,
    filters: Sequence[Filter],
    finish: Callable[[np.ndarray], Item],
    threads: int,
) -> Iterator[Item]:
    """For each of the ascending times, the last picture to appear by then, filtered and finished."""
    with open_video(path) as container:
        plan = _plan(_only_stream(container, source), source, times_s)
    with open_video(path) as container:
        stream = _only_stream(container, source)
        decoder = stream.codec_context
        decoder.thread_type, decoder.thread_count = "AUTO", threads
        filled, graph, first_look = 0, None, None
        for frame in _frames(stream, plan):
            if filled == len(plan.pts) or frame.pts != plan.pts[filled]:
                continue
            size = frame.width, frame.height
            look = size, frame.format.name, frame.colorspace, frame.color_range, decoder.sample_aspect_ratio
            if graph is None:
                graph, first_look = _graph(frame, filters), look
            if look != first_look or size != source.size or frame.interlaced_frame or frame.is_corrupt:
                raise Declined
            frame.chroma_location = 0  # unspecified: ffmpeg 9.0 and earlier scale without regard to it
            graph.vpush(frame)
            item = finish(graph.vpull().to_ndarray())
            while filled < len(plan.pts) and plan.pts[filled] == frame.pts:
                filled += 1
                yield item
    if filled < len(plan.pts):
        raise Declined


def _only_stream(container: InputContainer, source: Source) -> VideoStream:
    for stream in container.streams:
        if stream.index != source.index:
            stream.discard = Discard.all
    stream = container.streams[source.index]
    assert isinstance(stream, VideoStream)
    return stream


def _packets(stream: VideoStream) -> Iterator[av.Packet]:
    assert isinstance(stream.container, InputContainer)
    in_order = not stream.codec_context.has_b_frames
    for packet in stream.container.demux(stream):
        if packet.pts is None and in_order:  # AVI stores only the times of decoding
            packet.pts = packet.dts
        if packet.size:
            yield packet


def _plan(stream: VideoStream, source: Source, times_s: np.ndarray) -> Plan:
    decoder = stream.codec_context
    if decoder.field_order not in PROGRESSIVE or "frame_cropping" in decoder.coded_side_data:
        raise Declined
    stamps, hidden, opens = array("q"), array("b"), array("b")
    for packet in _packets(stream):
        # Zeros are a hole in the file, which the decoder would not meet in a packet that is left out.
        if packet.pts is None or packet.is_corrupt or memoryview(packet)[:16] == bytes(16):
            raise Declined
        stamps.append(packet.pts)
        hidden.append(packet.is_discard)  # cut away by an edit list, though others may refer to it
        opens.append(packet.is_keyframe and _opens_group(packet, decoder))
    pts, shown = np.asarray(stamps), np.flatnonzero(np.asarray(hidden) == 0)
    # A file may store reordered pictures with the times of decoding, which leaves ffmpeg to guess.
    if decoder.has_b_frames and not (np.diff(pts) < 0).any():
        raise Declined
    shown = shown[np.argsort(pts[shown])]
    appear_s = (pts[shown] - stream.start_time) * float(stream.time_base) + source.start_s
    if abs(appear_s[-1] - source.last_s) > 0.0001 or not np.diff(appear_s).all():
        raise Declined
    chosen = shown[np.maximum(np.searchsorted(appear_s, times_s, side="right") - 1, 0)]
    wanted = np.zeros(len(pts), bool)
    wanted[chosen] = True
    group = np.cumsum(opens)
    last_wanted = np.full(group[-1] + 1, -1)
    np.maximum.at(last_wanted, group[chosen], chosen)
    return Plan(pts[chosen], wanted, np.arange(len(pts)) <= last_wanted[group])


def _opens_group(key_frame: av.Packet, decoder: VideoCodecContext) -> bool:
    """Whether no picture from here on refers to an earlier one."""
    if decoder.name in IDR:
        return any(map(IDR[decoder.name], _first_bytes_of_units(memoryview(key_frame), decoder.extradata)))
    return decoder.codec.canonical_name in CLOSED_AT_KEY_FRAMES


def _first_bytes_of_units(data: memoryview, extradata: bytes | None) -> Iterator[int]:
    """Of the NAL units, which follow their lengths in MP4, Matroska and FLV, and start codes elsewhere."""
    if not extradata or extradata[0] != 1:
        yield from (found[1][0] for found in re.finditer(rb"(?s)\x00\x00\x01(.)", data))
        return
    while len(data) > 4 and 0 < (length := int.from_bytes(data[:4])) <= len(data) - 4:
        yield data[4]
        data = data[4 + length :]


def _frames(stream: VideoStream, plan: Plan) -> Iterator[VideoFrame]:
    """The wanted pictures, among others."""
    decoder = stream.codec_context
    can_skip, running = decoder.name in IDR, False
    for packet, wanted, needed in zip(_packets(stream), plan.wanted, plan.needed, strict=True):
        if needed:
            if can_skip:
                decoder.skip_frame = "DEFAULT" if wanted else "NONREF"
            yield from decoder.decode(packet)
        elif running:
            yield from decoder.decode(None)
            decoder.flush_buffers()  # as for a seek, so that a reference to what is left out is an error
        running = needed
    if running:
        yield from decoder.decode(None)


def _graph(frame: VideoFrame, filters: Sequence[Filter]) -> Graph:
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(template=frame)
    nodes = [graph.add(name, **{key: str(value) for key, value in given.items()}) for name, given in filters]
    graph.link_nodes(source, *nodes, graph.add("buffersink")).configure()
    return graph
