"""Transcripts saved by Whisper, faster-whisper, whisper-timestamped, WhisperX and whisper.cpp."""

import logging
import re
from collections import Counter
from dataclasses import replace
from typing import Any

from showtell.assets.narration.cues import Cue, checked_cue, reading_entry, spoken_words
from showtell.assets.narration.transcript import Word

Segment = dict[str, Any]

log = logging.getLogger(__name__)
# What Whisper writes over silence, having learnt from subtitles that end this way.
_SIGN_OFF = re.compile(
    r"\W*(thank(s| you)( (so|very) much)?( for watching)?|you|bye|please subscribe|subtitles by .*)\W*",
    re.IGNORECASE,
)


def parse_whisper(segments: list[Segment]) -> list[Word]:
    # `seek` names the 30-second window, whose scores all its segments share.
    repeats: Counter[tuple[object, str]] = Counter()
    for number, segment in enumerate(segments, 1):
        with reading_entry(f"segment {number}"):
            repeats[segment.get("seek"), segment["text"]] += 1
    captions, invented = [], []
    for number, segment in enumerate(segments, 1):
        with reading_entry(f"segment {number}"):
            if _is_invented(segment, repeats[segment.get("seek"), segment["text"]]):
                invented.append(segment["text"])
            else:
                captions.append(_timed_parts(segment, f"segment {number}"))
    if invented:
        log.warning("Left out %d segments that Whisper made up, such as %r", len(invented), invented[0][:60])
    return spoken_words(captions)


def parse_whisper_cpp(entries: list[dict[str, Any]]) -> list[Word]:
    segments = []
    for number, entry in enumerate(entries, 1):
        with reading_entry(f"segment {number}"):
            times_ms = entry["offsets"]
            segments.append(
                {"text": entry["text"], "start": times_ms["from"] / 1000, "end": times_ms["to"] / 1000}
            )
    return parse_whisper(segments)


def _is_invented(segment: Segment, repeats: int) -> bool:
    """No score tells alone: `no_speech_prob` can be 0.44 on silence and 0.95 on speech."""
    silence = segment.get("no_speech_prob") or 0
    log_probability = segment.get("avg_logprob") or 0
    tokens = segment["text"].split()
    repetitive = repeats > 2 or len(tokens) > 4 * len(set(tokens))
    # 2.4, 0.6 and -1 are Whisper's own thresholds.
    return (
        (repetitive and (segment.get("compression_ratio") or 0) > 2.4)
        or (silence > 0.6 and log_probability < -1)
        or (silence > 0.3 and log_probability < -0.5 and bool(_SIGN_OFF.fullmatch(segment["text"])))
    )


def _timed_parts(segment: Segment, place: str) -> list[Cue]:
    whole = checked_cue(segment["text"], float(segment["start"]), float(segment["end"]), place)
    words = segment.get("words") or []
    if not any(word.get("start") is not None for word in words):
        return [whole]
    spaced = any(word.get("word", "").startswith(" ") for word in words)
    parts: list[Cue] = []
    for word in words:
        text = (word["word"] if "word" in word else word["text"]).rstrip()
        if word.get("start") is None:  # WhisperX cannot align numerals
            start_s = end_s = parts[-1].end_s if parts else whole.start_s
        else:
            start_s, end_s = float(word["start"]), float(word["end"])
        part = checked_cue(text, start_s, max(end_s, start_s), place)
        if parts and spaced and not text.startswith(" "):  # " stir" and "-fry" are one word
            parts[-1] = replace(parts[-1], text=parts[-1].text + text, end_s=max(parts[-1].end_s, part.end_s))
        else:
            parts.append(part)
    return parts
