"""Trains C3D on labelled clips. A clip's tags are the content words of its label."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from showtell.assets.annotations.moment_file import Moment
from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.fitting import building, held_out, save_weights, train_task
from showtell.assets.narration_matches.contexts import content_lemmas
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.supervision import moment_annotations
from showtell.assets.videos.decode import clips
from showtell.assets.videos.probe import probe
from showtell.assets.videos.reservations import reserve_files
from showtell.assets.videos.scan import content_id, on_disk, scan_folder
from showtell.models.clip_tagging import ClipTagging, LabelledClip
from showtell.models.options import C3DShape

STRIDE = 8  # frames: training clips overlap by half
MIN_OVERLAP = 0.75  # of the clip, or of the labelled span if that is shorter
MIN_CLIPS = 2  # batch norm needs two


def labelled_clips(step: Step, path: Path, moments: list[Moment]) -> Iterator[tuple[np.ndarray, set[str]]]:
    spans = [(*span, content_lemmas(moment.sentence)) for moment in moments for span in moment.spans]
    for clip in clips(path, probe(path), step.settings.c3d.fps, step.settings.c3d.side, STRIDE):
        tags = {
            tag
            for start_s, end_s, words in spans
            if min(end_s, clip.end_s) - max(start_s, clip.start_s)
            >= MIN_OVERLAP * min(end_s - start_s, clip.end_s - clip.start_s)
            for tag in words
        }
        if tags:
            yield clip.pixels, tags


@dataclass
class CutClips:
    pixels: np.ndarray = field(default_factory=lambda: np.empty(0))  # uint8 [clips, 16, side, side, 3]
    tagged: list[tuple[str, set[str]]] = field(default_factory=list)  # each clip's video id and tags
    unreadable: list[dict[str, str]] = field(default_factory=list)


def cut_clips(
    step: Step, folder: Path, ids: Mapping[str, str], labels: Mapping[str, list[Moment]]
) -> CutClips:
    """Into a temporary file, since an hour of labelled video is 8 GB of clips."""
    cut, side = CutClips(), step.settings.c3d.side
    with tempfile.TemporaryFile() as scratch:
        for path in step.track(ids, len(ids)):
            file, clips_before, bytes_before = on_disk(folder, path), len(cut.tagged), scratch.tell()
            try:
                for pixels, tags in labelled_clips(step, file, labels[path]):
                    scratch.write(pixels.tobytes())
                    cut.tagged.append((ids[path], tags))
            except BadFile as error:
                if content_id(file) != ids[path]:  # half a copy must not be left out for good
                    raise ShowtellError(
                        f"{file} is still being written. Run again when it is whole."
                    ) from error
                cut.unreadable.append({"video": path, "reason": str(error)})
                del cut.tagged[clips_before:]
                scratch.seek(bytes_before)
        scratch.flush()
        if cut.tagged:  # the map outlives the open file
            cut.pixels = np.memmap(scratch, np.uint8, "r", shape=(len(cut.tagged), 16, side, side, 3))
    return cut


def fit(step: Step, result: Folder) -> Facts:
    settings = step.settings.c3d
    folder = step.project.path(settings.videos or step.settings.videos.folder)
    paths = {file.path: file.path for file in scan_folder(folder).videos}
    labels = moment_annotations(step.project, settings.clips, paths)
    # The label file's own val and test videos are left alone too.
    named = sorted(labels.by_video.keys() - {path for path, split in labels.claims if split != "train"})
    usable = reserve_files(step, {path: on_disk(folder, path) for path in named})
    spared = held_out(set(usable.values()))

    try:
        cut = cut_clips(step, folder, usable, labels.by_video)
    except OSError as error:
        raise ShowtellError(
            f"Cannot keep C3D's training clips in the temporary folder: {error}. "
            "Make room there, or set TMPDIR to another folder."
        ) from error
    readable = len(usable) - len(cut.unreadable)
    if sum(video not in spared for video, _ in cut.tagged) < MIN_CLIPS:
        raise ShowtellError(
            f"c3d.clips gives too few clips to train on: it names {len(labels.by_video)} videos "
            f"in {folder}, of which {readable} are readable and in train."
        )
    numbers = {tag: number for number, tag in enumerate(sorted({t for _, tags in cut.tagged for t in tags}))}
    sets: dict[bool, list[LabelledClip]] = {False: [], True: []}
    for pixels, (video, tags) in zip(cut.pixels, cut.tagged, strict=True):
        sets[video in spared].append((pixels, [numbers[tag] for tag in tags]))

    shape = C3DShape(width=settings.width, side=settings.side, still_fade=settings.still_fade)
    with building(step, settings.training):
        task = ClipTagging(shape, len(numbers), sets[False], sets[True], step.compute)
    samples = [
        (video, video in spared, sorted(tags)) for video, tags in cut.tagged
    ]  # the key leaves them out
    facts = train_task(step, task, settings.training, result, "held-out accuracy", data=samples)

    task.c3d.fold_norms()
    save_weights(result, task.c3d, {"shape": shape.model_dump(), "videos": sorted(usable.values())})
    counts = {"clips": len(task), "tags": len(numbers), "videos": readable}
    left_out = {"held-out videos": len(labels.by_video) - len(usable), "unreadable": cut.unreadable}
    return facts | counts | left_out | labels.summary().metadata
