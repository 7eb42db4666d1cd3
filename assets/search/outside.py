"""A video that is not in the library: its narration and features are worked out here, and not stored."""

from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.fingerprints import pin, relocate
from showtell.assets.fitting import WEIGHTS
from showtell.assets.grounding.portable import FeatureMaker
from showtell.assets.narration.sentences import split_sentences
from showtell.assets.narration.sidecars import SidecarIndex, choose_stream
from showtell.assets.narration.subtitles import parse_subtitles, read_subtitles
from showtell.assets.narration.transcript import Word
from showtell.assets.project import Project
from showtell.assets.search.narration_index import COLUMNS, indexed
from showtell.assets.search.ranking import Evidence
from showtell.assets.search.snapshot import Query, Snapshot
from showtell.assets.settings.schema import OFF
from showtell.assets.videos.decode import audio_samples, subtitle_text
from showtell.assets.videos.probe import VideoInfo, probe
from showtell.models.devices import Compute, choose_compute
from showtell.models.grounding.timeline import Features, Timeline


def words_of(project: Project, file: Path, info: VideoInfo, compute: Compute) -> list[Word]:
    settings, beside = project.settings.narration, (path.name for path in file.parent.iterdir())
    if sidecar := SidecarIndex(beside, settings.language).find(file.name):
        return read_subtitles(file.parent / sidecar)
    if stream := choose_stream(info.subtitle_streams, settings.language):
        return parse_subtitles(subtitle_text(file, info, stream))
    if not info.has_audio or settings.asr == OFF:
        return []
    from showtell.models.speech import Transcriber

    model = pin(project, settings.asr)
    transcriber = Transcriber(model.name, model.revision, settings.language, compute)
    return [Word(*word) for word in transcriber.transcribe(audio_samples(file, info))]


def outside_evidence(snapshot: Snapshot, file: Path, query: Query) -> tuple[Evidence, list[Features]]:
    project, features = snapshot.project, []
    found: dict[str, Any] = {}
    try:
        compute, info = choose_compute(project.settings.device, project.settings.precision), probe(file)
        if sentences := split_sentences(words_of(project, file, info, compute)):
            rows, vectors = indexed(sentences, snapshot.encoder)
            table = pa.table(rows, pa.schema(COLUMNS))
            found |= {"sentences": table, "said": query.wording.said(vectors @ query.said, table)}
        if eyes := snapshot.eyes:
            locate = partial(relocate, project)
            maker = FeatureMaker(eyes.checkpoint.read(WEIGHTS), compute, locate, project.store.root.read)
            features = maker.features(file, info)
            found |= {"seen": eyes.retriever.windows(Timeline(features, info.duration_s)) @ query.seen}
    except (BadFile, ValueError) as error:
        raise ShowtellError(f"Cannot search {file}: {error}") from error
    return Evidence("", str(file), info.duration_s, **found), features
