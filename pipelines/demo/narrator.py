"""An imperfect narrator, and the subtitle formats that its words are saved in."""

import json
from pathlib import Path
from random import Random

import pysubs2

from showtell.assets.narration.transcript import Sentence, Word
from showtell.pipelines.demo.script import NOUNS, STATES, Act, Scene

PHRASES = (
    "Now {verb} the {food}.",
    "Next we {verb} the {food}.",
    "I {verb} this {food} a little.",
    "Take the {food} and {verb} it.",
    "Then just {verb} your {food}.",
)
CHATTER = ("Thanks for watching.", "This is so easy.", "My family loves this.", "I forgot to buy a {noun}.")
SILENT, CHATTING, STATE_LEFT_OUT, STATE_WRONG = 0.08, 0.08, 0.12, 0.05  # shares of the acts
MISTIMING_S = 0.6


def describe(act: Act, rng: Random) -> str:
    luck, state = rng.random(), act.food.state
    if luck < STATE_WRONG:
        state = rng.choice([other for other in STATES if other != state])
    elif luck < STATE_WRONG + STATE_LEFT_OUT:
        state = ""
    return rng.choice(PHRASES).format(verb=act.verb, food=f"{state} {act.food.noun}".strip())


def narrate(script: list[Scene], rng: Random) -> list[Sentence]:
    sentences, free_s = [], 0.0
    for act in (act for scene in script for act in scene.acts):
        luck = rng.random()
        if luck < SILENT:
            continue
        chatter = rng.choice(CHATTER).format(noun=rng.choice(NOUNS))
        words = (chatter if luck < SILENT + CHATTING else describe(act, rng)).split()
        start_s = max(free_s, act.start_s + rng.uniform(-MISTIMING_S, MISTIMING_S))
        free_s = min(script[-1].end_s, act.end_s + rng.uniform(-MISTIMING_S, MISTIMING_S))
        edges = [round(start_s + (free_s - start_s) * i / len(words), 2) for i in range(len(words) + 1)]
        sentences.append([Word(word, edges[i], edges[i + 1]) for i, word in enumerate(words)])
    return sentences


def text_of(sentence: Sentence) -> str:
    return " ".join(word.text for word in sentence)


def save_cues(sentences: list[Sentence], path: Path) -> None:
    cues = pysubs2.SSAFile()
    for words in sentences:
        start, end = round(words[0].start_s * 1000), round(words[-1].end_s * 1000)
        cues.append(pysubs2.SSAEvent(start=start, end=end, text=text_of(words)))
    cues.save(str(path))


def save_whisper_json(sentences: list[Sentence], path: Path) -> None:
    segments = [
        {
            "start": words[0].start_s,
            "end": words[-1].end_s,
            "text": f" {text_of(words)}",
            "words": [{"word": f" {word.text}", "start": word.start_s, "end": word.end_s} for word in words],
        }
        for words in sentences
    ]
    path.write_text(json.dumps({"segments": segments}), encoding="utf-8")


def save_subtitles(sentences: list[Sentence], video: Path, rng: Random) -> None:
    suffix = rng.choice([".srt", ".en.vtt", ".ass", ".json"])
    save = save_whisper_json if suffix == ".json" else save_cues
    save(sentences, video.with_suffix(suffix))
