from collections import Counter
from functools import cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import pyarrow as pa

from showtell.assets.cores import CORES
from showtell.assets.errors import BadFile
from showtell.assets.narration.howto100m import CaptionFile
from showtell.assets.narration.sentences import split_sentences
from showtell.assets.narration.sidecars import choose_stream
from showtell.assets.narration.stage import caption_file
from showtell.assets.narration.subtitles import parse_subtitles, read_subtitles
from showtell.assets.narration.transcript import Sentence, Word
from showtell.assets.networks import loaded_once
from showtell.assets.settings.schema import OFF
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total, without_failures
from showtell.assets.videos.decode import audio_samples, subtitle_text
from showtell.models.options import Pretrained

if TYPE_CHECKING:
    from showtell.models.speech import Transcriber

SCHEMA = pa.schema(
    {"word": pa.string(), "start_s": pa.float64(), "end_s": pa.float64(), "sentence": pa.int32()}
)
LATE_S = 2.0  # a last cue often lingers a little
SIDECAR, CAPTIONS, STREAM, WHISPER, NONE = (
    "subtitle file",
    "caption.json",
    "subtitle stream",
    "Whisper",
    "none",
)


def read_sentences(result: Folder) -> list[Sentence]:
    sentences = groupby(result.read_rows(), key=lambda row: row["sentence"])
    return [[Word(row["word"], row["start_s"], row["end_s"]) for row in rows] for _, rows in sentences]


def load_transcriber(step: Step, model: Pretrained) -> Transcriber:
    from showtell.models.speech import Transcriber

    language = step.settings.narration.language
    return Transcriber(model.name, model.revision, language, step.compute, step.until_stopped)


class Narrator:
    """Finds each video's best source of narration, and reads it."""

    def __init__(self, step: Step) -> None:
        self.step, self.settings = step, step.settings.narration
        self.captions = next(map(CaptionFile, caption_file(step.project).values()), None)
        # Neither refers to `self`: in a cycle, Whisper would stay in memory through the later stages.
        self.whisper = whisper = cache(lambda: step.pin(step.settings.narration.asr))
        self.transcriber = loaded_once(step, lambda: load_transcriber(step, whisper()))

    def source(self, video: str) -> tuple[str, object]:
        """The kind of source, and what identifies its content."""
        entry = self.step.videos[video]
        name = PurePosixPath(entry.file.path).stem
        if entry.subtitles:
            return SIDECAR, [entry.subtitles.id, PurePosixPath(entry.subtitles.path).suffix.lower()]
        if self.captions and name in self.captions.video_ids:
            return CAPTIONS, self.captions.fingerprint(name)
        if stream := choose_stream(entry.info.subtitle_streams, self.settings.language):
            return STREAM, stream.index
        if entry.info.has_audio and self.settings.asr != OFF:
            return WHISPER, [self.whisper().identity, self.settings.language]
        return NONE, None

    def words(self, video: str, kind: str) -> list[Word]:
        entry = self.step.videos[video]
        if entry.subtitles:
            return read_subtitles(self.step.project.videos.fetch(entry.subtitles))
        if self.captions and kind == CAPTIONS:
            return self.captions.words(PurePosixPath(entry.file.path).stem)
        if stream := choose_stream(entry.info.subtitle_streams, self.settings.language):
            return parse_subtitles(subtitle_text(self.step.source(video), entry.info, stream))
        if kind == WHISPER:
            sound = audio_samples(self.step.source(video), entry.info)
            heard = self.transcriber().transcribe(self.step.until_stopped(sound))
            return [Word(*word) for word in heard]
        return []


def extract(step: Step) -> Outcome:
    narrator = Narrator(step)
    sources = {video: narrator.source(video) for video in step.videos}

    def work(video: str, result: Folder) -> Facts:
        kind, _ = sources[video]
        words, duration_s = narrator.words(video, kind), step.videos[video].info.duration_s
        late = sum(word.start_s > duration_s + LATE_S for word in words)
        if words and late == len(words):
            raise BadFile(
                f"The subtitles begin at {words[0].start_s:g} s, after the video's end at {duration_s:g} s. "
                "Shift their times, or check that they belong to this video."
            )
        sentences = split_sentences(words)
        rows = (
            {"word": word.text, "start_s": word.start_s, "end_s": word.end_s, "sentence": number}
            for number, sentence in enumerate(sentences)
            for word in sentence
        )
        count = result.write_rows(rows, SCHEMA)
        return {"words": count, "sentences": len(sentences), "source": kind, "late": late}

    probes = step.inputs["videos"].manifest
    keys = {video: step.key(probes[video].key, source) for video, source in sources.items()}
    manifest = step.refresh(keys, work, CORES)

    def summarize(_: Folder) -> Summary:
        facts = [entry.facts for entry in without_failures(manifest).values()]
        kinds = Counter(one["source"] if one["words"] else NONE for one in facts)
        by_source = [{"source": kind, "videos": count} for kind, count in kinds.most_common()]
        counts = {"words": total(manifest, "words"), "sentences": total(manifest, "sentences")}
        summary = Summary(counts | {"words after the end": total(manifest, "late"), "sources": by_source})
        if late := [step.videos[video].file.path for video, e in manifest.items() if e.facts.get("late")]:
            summary.notes.append(f"Subtitles run past the end of {late[0]} ({len(late)} such in all).")
        return summary

    return Outcome(manifest, summarize)
