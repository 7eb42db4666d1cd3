"""YouTube's json3 captions."""

from dataclasses import replace
from typing import Any

from showtell.assets.narration.cues import Cue, checked_cue, one_at_a_time, spoken_words
from showtell.assets.narration.transcript import Word


def parse_json3(events: list[dict[str, Any]]) -> list[Word]:
    lines = []
    for number, event in enumerate(events, 1):
        segments = event.get("segs", [])
        text = "".join(segment.get("utf8", "") for segment in segments)
        if text.strip():  # other events place the window or scroll it
            start_ms = float(event["tStartMs"])
            end_ms = start_ms + float(event.get("dDurationMs", 10_000))
            cue = checked_cue(text, start_ms / 1000, end_ms / 1000, f"event {number}")
            lines.append((replace(cue, open_ended="dDurationMs" not in event), segments))
    if not any("tOffsetMs" in segment for _, segments in lines for segment in segments):
        return spoken_words([[cue] for cue in one_at_a_time([cue for cue, _ in lines])])

    # Automatic captions: each word has a start, and a line stays up while the next one is spoken.
    lines.sort(key=lambda line: line[0].start_s)
    captions = []
    for i, (cue, segments) in enumerate(lines):
        starts = [cue.start_s + float(segment.get("tOffsetMs", 0)) / 1000 for segment in segments]
        ends = [*starts[1:], min(cue.end_s, lines[i + 1][0].start_s) if i + 1 < len(lines) else cue.end_s]
        captions.append(
            [
                Cue(segment.get("utf8", ""), start_s, max(start_s, end_s), open_ended=True)
                for segment, start_s, end_s in zip(segments, starts, ends, strict=True)
            ]
        )
    return spoken_words(captions)
