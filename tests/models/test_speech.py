import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from showtell.models import speech
from showtell.models.devices import Compute, choose_compute
from showtell.models.speech import FRAME_S, SAMPLE_RATE, Frame


@pytest.fixture(scope="module")
def transcriber():
    try:
        return speech.Transcriber("openai/whisper-tiny", None, "en-US", Compute())
    except OSError as error:
        pytest.skip(f"whisper-tiny cannot be had: {error}")


def frames(voices, positions=None):
    return [Frame(p, np.empty(0), v) for p, v in zip(positions or range(len(voices)), voices, strict=True)]


def timed(text):
    return [(word, i, i + 1) for i, word in enumerate(text.split())]


def silence(seconds):
    return np.zeros(seconds * SAMPLE_RATE, np.float32)


def music(seconds):
    """Plucked major chords, a new one every 0.4 s."""
    time_s = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    root_hz = 220 * 2 ** (time_s // 0.4 * 7 % 12 / 12)
    chord = sum(np.sin(2 * np.pi * root_hz * ratio * time_s) for ratio in (1, 1.25, 1.5, 2, 3))
    return (0.1 * chord * np.exp(-4 * (time_s % 0.4))).astype(np.float32)


def sound_of(path, seconds):
    command = ["ffmpeg", "-v", "error", "-i", path, "-t", str(seconds), "-ac", "1", "-ar", "16000"]
    return np.frombuffer(subprocess.check_output([*command, "-f", "f32le", "-"]), np.float32)


def test_speech_is_kept_with_a_margin_and_a_clatter_is_not():
    voices = [0] * 50 + [1] * 2 + [0] * 48 + [1] * 20 + [0] * 50
    assert [frame.position for frame in speech.near_speech(frames(voices))] == list(range(90, 130))


def test_passages_are_cut_between_words_without_reading_far_ahead():
    voices = [1.0] * 12000
    voices[3000] = 0.1
    source = iter(frames(voices))
    assert len(next(speech.passages(source))) == 3000
    assert next(source).position == speech.PASSAGE_FRAMES + 1
    cut = list(speech.passages(frames(voices)))
    assert [frame.position for passage in cut for frame in passage] == list(range(12000))
    assert max(map(len, cut)) * FRAME_S <= 120


def test_times_return_to_the_audio_clock_and_skip_what_was_cut():
    window = frames([1] * 40 + [0] * 10 + [1] * 50, [*range(100, 150), *range(1000, 1050)])
    words = speech.on_audio_clock([("add", 0, 0.64), ("salt", 1.28, 1.92), ("late", 9, 9)], window)
    assert words == [("add", 3.2, 3.84), ("salt", 32, 32.32), ("late", 33.568, 33.6)]


def test_loops_go_and_ordinary_repeats_stay():
    words = speech.without_loops(timed("very very very hot " + "I'm sorry. " * 9 + "now stir"))
    assert " ".join(word for word, _, _ in words) == "very very very hot I'm sorry. now stir"


def test_described_sounds_go():
    assert speech.without_sounds(timed("[soft music] stir ♪ la ♪ (laughs) it")) == [
        ("stir", 2, 3),
        ("it", 7, 8),
    ]


def test_guesses_are_told_from_words():
    assert speech.is_guess(" Chop it.", -1.2, voice_s=20)
    assert speech.is_guess(" Thank you.", -0.6, voice_s=1)
    assert not speech.is_guess(" Thank you.", -0.2, voice_s=1)
    assert not speech.is_guess(" Chop it.", -0.6, voice_s=1)


def test_nothing_is_heard_in_silence_music_or_noise(transcriber):
    noise = np.random.default_rng(0).normal(0, 0.1, 5 * SAMPLE_RATE).astype(np.float32)
    assert transcriber.transcribe([silence(5), music(10), noise]) == []
    assert transcriber.transcribe([]) == []


def test_real_speech_keeps_its_time_across_a_long_break(transcriber, test_data):
    chicken = sound_of(test_data / "kitchen/one_pan_chicken.mp4", 3)
    sausage = sound_of(test_data / "kitchen/ONhUIKHX_4.4.mp4", 3)
    audio = np.concatenate([silence(5), chicken, music(10), silence(22), sausage])
    words = transcriber.transcribe(np.array_split(audio, 37))
    starts = {word.strip(".,").lower(): start_s for word, start_s, _ in words}
    assert starts["chicken"] == pytest.approx(5.8, abs=0.3)
    assert starts["sausage"] == pytest.approx(40.9, abs=0.3)
    assert all(end_s < 9 or start_s > 39 for _, start_s, end_s in words)


def test_a_video_without_narration_gets_none(transcriber, test_data):
    assert transcriber.transcribe([sound_of(test_data / "kitchen/flipping_a_pancake.mkv", 11)]) == []


@pytest.mark.skipif(choose_compute("cpu", "auto").precision != "bfloat16", reason="slow where emulated")
def test_bfloat16(transcriber, test_data):  # the fixture skips this where the model cannot be had
    half = speech.Transcriber("openai/whisper-tiny", None, "en", Compute("cpu", "bfloat16"))
    words = half.transcribe([sound_of(test_data / "kitchen/ONhUIKHX_4.4.mp4", 2)])
    assert [start_s for word, start_s, _ in words if word == "sausage"] == [pytest.approx(0.9, abs=0.3)]


def test_videos_heard_at_once_get_the_words_that_each_gets_alone(transcriber, test_data):
    sounds = [
        sound_of(test_data / "kitchen" / name, 2) for name in ("one_pan_chicken.mp4", "ONhUIKHX_4.4.mp4")
    ]
    with ThreadPoolExecutor() as threads:
        together = list(threads.map(lambda sound: transcriber.transcribe([sound]), sounds))
    assert all(together)
    assert together == [transcriber.transcribe([sound]) for sound in sounds]
