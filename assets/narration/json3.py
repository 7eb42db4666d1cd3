"""YouTube's json3 captions."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from showtell.assets.narration.cues import Cue, checked_cue, one_at_a_time, reading_entry, spoken_words
from showtell.assets.narration.transcript import Word

UNSTATED_DURATION_MS = 10_000


def parse_json3(events: list[dict[str, Any]]) -> list[Word]:
    captions = []
    for number, event in enumerate(events, 1):
        with reading_entry(f"event {number}"):
            # Events without text place the window or scroll it.
            if "".join(segment.get("utf8", "") for segment in event.get("segs", [])).strip():
                captions.append(_timed_parts(event, f"event {number}"))
    if all(len(parts) == 1 for parts in captions):
        return spoken_words([[cue] for cue in one_at_a_time([parts[0] for parts in captions])])

    # Automatic captions: each word has a start, and a line stays up while the next one is spoken.
    captions.sort(key=lambda parts: parts[0].start_s)
    for parts, following in pairwise(captions):
        last = parts[-1]
        if following[0].start_s > last.start_s:
            parts[-1] = replace(last, end_s=min(last.end_s, following[0].start_s))
    return spoken_words([[replace(part, open_ended=True) for part in parts] for parts in captions])


def _timed_parts(event: dict[str, Any], place: str) -> list[Cue]:
    texts: dict[float, str] = {}  # by start; segments that differ only in style share one
    start_ms = float(event["tStartMs"])
    offset_ms = 0.0
    for segment in event["segs"]:
        offset_ms = max(offset_ms, float(segment.get("tOffsetMs", 0)))
        start_s = (start_ms + offset_ms) / 1000
        texts[start_s] = texts.get(start_s, "") + segment.get("utf8", "")
    end_s = (start_ms + max(offset_ms, float(event.get("dDurationMs", UNSTATED_DURATION_MS)))) / 1000
    return [
        replace(checked_cue(texts[start], start, end, place), open_ended="dDurationMs" not in event)
        for start, end in pairwise([*texts, end_s])
    ]
