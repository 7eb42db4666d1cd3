"""Whisper's speed and errors beside the transformers pipeline: python -m tests.benchmarks.whisper_speed

Each runs in a process of its own, on the same samples, with the model's loading left out. "spoken" is TACoS
sentences read by two Piper voices, half of it under noise, so its text is known. "kitchen" is real speech,
whose text is model-labelled by the larger whisper-small. "Starts apart" is how far a word's start lies from
the first system's: the median, and the 90th percentile.
"""

import argparse
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from difflib import SequenceMatcher
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from showtell.assets.videos.decode import audio_samples
from showtell.assets.videos.probe import probe

RATE = 16_000
VOICES = [f"en/en_US/{name}/medium/en_US-{name}-medium.onnx" for name in ("ljspeech", "john")]
JUDGE = "openai/whisper-small"
SENTENCES = 12  # in a recording


def spoken(data, count):
    from huggingface_hub import hf_hub_download
    from piper_tts import PiperVoice, SynthesisConfig

    def load(name):
        return PiperVoice.load(
            *(hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
        )

    voices, random = list(map(load, VOICES)), np.random.default_rng(0)
    videos = json.loads((data / "annotations/tacos/test.json").read_text()).values()
    sentences = sorted({sentence for video in videos for sentence in video["sentences"]})
    recordings = []
    for n in range(count):
        text, voice, parts = " ".join(random.choice(sentences, SENTENCES)), voices[n % 2], []
        for chunk in voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0)):
            sound = chunk.audio_float_array
            length = len(sound) * RATE // chunk.sample_rate
            parts.append(np.fft.irfft(np.fft.rfft(sound), length) * length / len(sound))
            parts.append(np.zeros(int(random.uniform(0.1, 1.2) * RATE)))
        sound = np.concatenate(parts)
        noise = random.normal(0, sound.std() / 10**0.5 * (n // 2 % 2), len(sound))  # 10 dB below, or none
        recordings.append(((0.5 * (sound + noise)).astype(np.float32), text))
    return recordings


def kitchen(data, count):
    from transformers import pipeline

    from showtell.models.devices import choose_compute

    # The transcripts beside the videos are whisper-base's own, and would count its errors as right.
    judge = pipeline("automatic-speech-recognition", JUDGE, dtype=choose_compute("auto", "auto").precision)
    options = {"language": "en", "task": "transcribe", "num_beams": 1}
    # The last ones, and one to be heard alone. The first three guided the choice of where windows are cut.
    paths = [path.with_suffix(".webm") for path in sorted((data / "kitchen").glob("*.json"))[-count - 1 :]]
    sounds = [np.concatenate(list(audio_samples(path, probe(path)))) for path in paths]
    return [
        (sound, judge(sound, return_timestamps=True, generate_kwargs=options)["text"]) for sound in sounds
    ]


def ours(model, precision):
    from showtell.assets.cores import CORES
    from showtell.models.devices import choose_compute
    from showtell.models.speech import Transcriber

    transcriber = Transcriber(model, None, "en", choose_compute("auto", precision))

    def transcribe(sounds):
        with ThreadPoolExecutor(CORES) as threads:  # as the `narration` asset does
            return list(threads.map(lambda sound: transcriber.transcribe([sound]), sounds))

    return transcribe


def plain(model, beams):
    from transformers import pipeline

    whisper = pipeline("automatic-speech-recognition", model)
    options = {"language": "en", "task": "transcribe", "num_beams": beams}

    def transcribe(sounds):
        results = [whisper(sound, return_timestamps="word", generate_kwargs=options) for sound in sounds]
        return [[(word["text"].strip(), *word["timestamp"]) for word in one["chunks"]] for one in results]

    return transcribe


SYSTEMS = {
    "pipeline, greedy": (plain, 1),
    "pipeline, 5 beams (its default)": (plain, 5),
    "showtell": (ours, "auto"),
    "showtell, float32": (ours, "float32"),
}


def measure(system, model, sets):
    load, option = SYSTEMS[system]
    transcribe, results = load(model, option), {}
    for name, recordings in sets.items():
        began_s, began_cpu_s = time.perf_counter(), time.process_time()
        words = transcribe([sound for sound, _ in recordings])
        results[name] = words, time.perf_counter() - began_s, time.process_time() - began_cpu_s
    # Not ru_maxrss, which begins at that of the parent.
    status = Path("/proc/self/status").read_text()
    return results, int(status.partition("VmHWM:")[2].split()[0]) / 1024


def count_errors(truth, heard):
    """Words changed, left out or added."""
    row = list(range(len(heard) + 1))
    for n, word in enumerate(truth, 1):
        above, row = row, [n]
        for m, other in enumerate(heard):
            row.append(min(above[m] + (word != other), above[m + 1] + 1, row[m] + 1))
    return row[-1]


def start_differences_s(words, others):
    texts = ([word[0].lower().strip(".,!?") for word in some] for some in (words, others))
    for a, b, size in SequenceMatcher(None, *texts, autojunk=False).get_matching_blocks():
        yield from (abs(words[a + n][1] - others[b + n][1]) for n in range(size))


def main():
    from transformers import AutoTokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("SHOWTELL_TEST_DATA", "../shared/data"))
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--spoken", type=int, default=4, help="recordings of about 40 s")
    parser.add_argument("--kitchen", type=int, default=3, help="videos, up to 10")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    options = parser.parse_args()
    makers = {"spoken": (spoken, options.spoken), "kitchen": (kitchen, options.kitchen)}
    sets = {name: make(options.data, count) for name, (make, count) in makers.items() if count}
    if options.kitchen:  # the pipeline shares one video among the cores, and showtell does not
        sets["one more alone"] = [sets["kitchen"].pop(0)]
    normalize, first = AutoTokenizer.from_pretrained(options.model).normalize, None

    print("| Speech | System | Seconds | CPU seconds | Wrong words | Starts apart, s | Peak MiB |")
    print("|---" * 7 + "|")
    for system in options.systems:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            results, peak_mib = process.submit(measure, system, options.model, sets).result()
        first = first or results
        for name, (heard, seconds, cpu_s) in results.items():
            truths = [normalize(text).split() for _, text in sets[name]]
            texts = [normalize(" ".join(word[0] for word in words)).split() for words in heard]
            errors, minutes = (
                sum(map(count_errors, truths, texts, strict=True)),
                sum(len(s) for s, _ in sets[name]) / RATE / 60,
            )
            apart_s = [
                s for pair in zip(heard, first[name][0], strict=True) for s in start_differences_s(*pair)
            ]
            cells = [f"{name}, {minutes:.1f} min", system, f"{seconds:.1f}", f"{cpu_s:.1f}"]
            cells += [
                f"{errors} of {sum(map(len, truths))}",
                "{:.2f}, {:.2f}".format(*np.quantile(apart_s, [0.5, 0.9])),
            ]
            print("|", " | ".join([*cells, f"{peak_mib:.0f}"]), "|", flush=True)


if __name__ == "__main__":
    main()
