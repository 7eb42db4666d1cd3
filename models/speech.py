"""Speech to timed words. Whisper makes up text over silence and music, so it is given only speech."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from showtell.models.batching import Batcher, start_lanes
from showtell.models.devices import Compute
from showtell.models.options import Pretrained
from showtell.models.voice import FRAME_SAMPLES, VoiceDetector
from showtell.models.whisper import SAMPLE_RATE, Heard, UntilStopped, Whisper
from showtell.models.word_times import TimedWord

FRAME_S = FRAME_SAMPLES / SAMPLE_RATE
PASSAGE_FRAMES = int(120 / FRAME_S)  # long enough to hold a true pause; a cut within a phrase costs words
MARGIN_FRAMES = 10  # kept on each side of speech, for soft beginnings and endings
ONSET_FRAMES = 4  # a shorter burst is a clatter or a note, not a word
VOICE_THRESHOLD = 0.5
LOOP_REPEATS = 5
DETECTOR_LANES = 4
GROUP, GPU_BATCH = 4, 32  # passages at a time, which share the reading of the decoder's weights
# What Whisper writes for a voice that it cannot make out, having learnt from subtitles that end this way.
SIGN_OFF = re.compile(r"\s*(thanks? (you|for watching)|bye\b|you\W*$)", re.IGNORECASE)


class Frame(NamedTuple):
    position: int  # in frames from the start of the audio
    samples: np.ndarray  # (FRAME_SAMPLES,)
    voice: float  # the probability of speech


class Transcriber:
    def __init__(
        self,
        model: str,
        revision: str | None,
        language: str,
        compute: Compute,
        until_stopped: UntilStopped = iter,
    ) -> None:
        # On a caller's thread torch would start a thread for every core, and there is a caller for each.
        self._detector, self._detector_lanes = VoiceDetector(), start_lanes(DETECTOR_LANES, 1)
        whisper = Whisper(Pretrained(name=model, revision=revision), language, compute, until_stopped)

        def hear(group: list[list[Frame]]) -> list[list[Heard]]:
            return whisper.hear([np.concatenate([frame.samples for frame in frames]) for frames in group])

        self._batcher = Batcher(hear, compute, GROUP, GPU_BATCH)

    def transcribe(self, blocks: Iterable[np.ndarray]) -> list[TimedWord]:
        """`blocks` are float32 mono samples at 16 kHz, of any sizes. Threads may call this at once."""
        words = []
        for passage, windows in self._batcher.map(passages(near_speech(self._frames(blocks)))):
            kept = []
            for heard in windows:
                frames = passage[round(heard.start_s / FRAME_S) : round(heard.end_s / FRAME_S)]
                voice_s = FRAME_S * sum(frame.voice >= VOICE_THRESHOLD for frame in frames)
                text = " ".join(word[0] for word in heard.words)
                if voice_s and not is_guess(text, heard.log_probability, voice_s):
                    kept += without_loops(without_sounds(heard.words))
            words += on_audio_clock(kept, passage)
        return words

    def _frames(self, blocks: Iterable[np.ndarray]) -> Iterator[Frame]:
        position, rest, memory = 0, np.empty(0, np.float32), None
        for block in blocks:
            audio = np.concatenate([rest, block], dtype=np.float32)
            whole, rest = np.split(audio, [len(audio) - len(audio) % FRAME_SAMPLES])
            if len(rows := whole.reshape(-1, FRAME_SAMPLES)):
                voices, memory = self._detector_lanes.submit(self._detector, rows, memory).result()
                for samples, voice in zip(rows, voices, strict=True):
                    # A copy, or one kept frame would keep its whole block alive.
                    yield Frame(position, samples.copy(), voice)
                    position += 1


def is_guess(text: str, log_probability: float, voice_s: float) -> bool:
    """Whether a window held a voice but no clear words. -1 a token is Whisper's own mark of failure."""
    return log_probability < -1 or (log_probability < -0.5 and voice_s < 3 and bool(SIGN_OFF.match(text)))


def near_speech(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The frames within a margin of speech."""
    waiting: deque[Frame] = deque(maxlen=MARGIN_FRAMES + ONSET_FRAMES)
    voiced, keep_until = 0, -1
    for frame in frames:
        waiting.append(frame)
        voiced = voiced + 1 if frame.voice >= VOICE_THRESHOLD else 0
        if voiced >= ONSET_FRAMES:
            keep_until = frame.position + MARGIN_FRAMES
        if frame.position <= keep_until:
            yield from waiting
            waiting.clear()


def passages(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """Packs frames into passages to hear side by side, each cut where its last third is least like speech."""
    passage: list[Frame] = []
    for frame in frames:
        passage.append(frame)
        if len(passage) > PASSAGE_FRAMES:
            cut = min(range(PASSAGE_FRAMES * 2 // 3, len(passage)), key=lambda i: passage[i].voice)
            yield passage[:cut]
            passage = passage[cut:]
    if any(frame.voice >= VOICE_THRESHOLD for frame in passage):
        yield passage


def on_audio_clock(words: list[TimedWord], passage: list[Frame]) -> list[TimedWord]:
    """Puts back the silences that were cut out of the passage. No word is stretched over one."""
    positions = np.array([frame.position for frame in passage])
    voice = np.array([frame.voice for frame in passage])
    removed = positions - np.arange(len(passage))  # frames cut before each; constant within a stretch
    placed: list[TimedWord] = []
    for text, start_s, end_s in words:
        first = min(round(start_s / FRAME_S), len(passage) - 1)
        span = np.arange(first, min(max(round(end_s / FRAME_S), first + 1), len(passage)))
        # Whisper's times spill into pauses, so the word goes to the stretch with most of its speech.
        shift = max(np.unique(removed[span]), key=lambda shift: voice[span][removed[span] == shift].sum())
        own = positions[span][removed[span] == shift]
        start_s = max(round(int(own[0]) * FRAME_S, 3), placed[-1][1] if placed else 0)
        placed.append((text, start_s, max(start_s, round(int(own[-1] + 1) * FRAME_S, 3))))
    return placed


def without_sounds(words: list[TimedWord]) -> list[TimedWord]:
    """Drops what Whisper describes rather than hears said: "[Music]", "(pan sizzling)", "♪"."""
    text = "\n".join(word[0] for word in words)
    text = re.sub(r"\[[^\]]*\]|\([^)]*\)|♪[^♪]*♪", lambda found: "\n" * found[0].count("\n"), text)
    kept = zip(text.split("\n"), words, strict=False)
    return [(left, start_s, end_s) for left, (_, start_s, end_s) in kept if re.search(r"\w", left)]


def without_loops(words: list[TimedWord]) -> list[TimedWord]:
    """Keeps one round of a phrase that Whisper got stuck on. People repeat themselves less often."""
    texts = [re.sub(r"\W", "", word[0].lower()) for word in words]
    kept, i = [], 0
    while i < len(words):
        length = next(
            (n for n in range(1, 21) if texts[i : i + n * LOOP_REPEATS] == texts[i : i + n] * LOOP_REPEATS), 0
        )
        kept += words[i : i + max(length, 1)]
        i += max(length, 1)
        while length and i < len(words) and texts[i] == texts[i - length]:
            i += 1
    return kept
