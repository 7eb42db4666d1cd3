"""COBE samples: a frame with its boxes, and the vector of the word that named each."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from showtell.assets.annotations.box_file import BoxedFrame, BoxFile, boxed_object
from showtell.assets.annotations.pictures import picture_file, read_picture
from showtell.assets.cobe.truth import DERIVED, describe_boxes, picture_header, thing_row
from showtell.assets.errors import ShowtellError
from showtell.assets.frames.archive import read_jpegs
from showtell.assets.pseudo_boxes.persistence import iou
from showtell.assets.pseudo_boxes.select import boxes_by_second, spoken_by_second
from showtell.assets.shards.writer import Part, Sample, update_shards
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Row
from showtell.assets.store.ledger import SPLITS
from showtell.assets.store.vectors import read_vectors
from showtell.assets.supervision import Annotations, BoxAnnotations, box_annotations
from showtell.assets.videos.decode import jpeg_frames_at
from showtell.assets.videos.probe import VideoInfo
from showtell.assets.videos.scan import content_id

NARRATION_TRUTH = "narration and pseudo-boxes: frames that have a box, on the nouns that are spoken there"
NARRATED_INPUTS = ("frames", "narration_matches", "detections", "pseudo_boxes", "word_embeddings")
SAME_OBJECT_IOU = 0.5


def header(step: Step, video: str, time_s: float, things: list[Row], spoken: list[str] | None) -> Row:
    info = step.videos[video].info
    frame = {"video_id": video, "time_s": time_s, "width": info.width, "height": info.height}
    return frame | {"things": things, "spoken": spoken}


def unnamed_boxes(detections: list[Row], named: list[Row], threshold: float) -> list[list[float]]:
    """What the detector is as sure of as of a pseudo-box, but for its second opinions on a named object."""
    return [
        row["box"]
        for row in detections
        if row["score"] >= threshold and all(iou(row["box"], own["box"]) < SAME_OBJECT_IOU for own in named)
    ]


def narrated_samples(step: Step, video: str) -> list[Sample]:
    matches = step.result("narration_matches", video).read_rows()
    vectors = read_vectors(step.result("word_embeddings", video))
    by_second = boxes_by_second(step.result("pseudo_boxes", video).read_rows())
    found = boxes_by_second(step.result("detections", video).read_rows())
    chosen_with = step.inputs["pseudo_boxes"].record.settings
    spoken = spoken_by_second(matches, chosen_with["pseudo_boxes.window_s"])

    samples = []
    jpegs = read_jpegs(step.result("frames", video), by_second)
    for (second, boxes), jpeg in zip(by_second.items(), jpegs, strict=True):
        things = [
            {
                "noun": box["label"],
                "box": box["box"],
                "score": box["score"],
                "sentence": " ".join(match["sentence"]),
                "contexts": sorted({context["word"] for context in match["contexts"]}),
            }
            for box in boxes
            for match in [matches[box["match"]]]
        ]
        described = header(step, video, second, things, sorted(spoken[second]))
        described["unnamed"] = unnamed_boxes(found[second], boxes, chosen_with["pseudo_boxes.threshold"])
        samples.append(
            {"jpg": jpeg, "json": described, "words.npy": vectors[[box["match"] for box in boxes]]}
        )
    return samples


def fit_to_video(
    frames: list[BoxedFrame], info: VideoInfo, counts: Annotations[BoxedFrame]
) -> dict[float, list[Row]]:
    """By time, the things with their boxes in the pixels of the video's own picture."""
    fitted, by_time = BoxFile(), defaultdict(list)
    for frame in sorted(frames, key=lambda frame: frame.time_s or 0):
        if frame.time_s is None or not 0 <= frame.time_s < info.duration_s:
            fitted.dropped += len(frame.objects)
            continue
        width, height = frame.size or (info.width, info.height)
        scale = [info.width / width, info.height / height if height else info.width / width] * 2
        for given in frame.objects:
            scaled = boxed_object(given.label, np.multiply(given.box, scale)).box
            for thing in fitted.fit(given._replace(box=scaled), (info.width, info.height)):
                by_time[frame.time_s].append(thing_row(thing))
    counts.dropped, counts.clamped = counts.dropped + fitted.dropped, counts.clamped + fitted.clamped
    return by_time


def annotated_samples(step: Step, video: str, by_time: dict[float, list[Row]]) -> list[Sample]:
    """Decoded anew, since an annotated frame need not fall on a whole second."""
    quality = step.inputs["frames"].record.settings["frames.jpeg_quality"]
    jpegs = (
        jpeg_frames_at(step.source(video), step.videos[video].info, list(by_time), quality) if by_time else []
    )
    return [
        {"jpg": jpeg, "json": header(step, video, time_s, things, spoken=None)}
        for (time_s, things), jpeg in zip(by_time.items(), jpegs, strict=True)
    ]


def picture_samples(file: Path, picture_id: str, frames: list[BoxedFrame]) -> list[Sample]:
    return [
        {"jpg": picture, "json": {"video_id": picture_id} | picture_header(frame, picture.size)}
        for frame in frames
        for picture in [read_picture(file, frame)]
    ]


def picture_parts(step: Step, annotations: BoxAnnotations) -> dict[str, Part]:
    """A picture that belongs to no video stands for one, and is known by its content as they are."""
    copies = defaultdict(list)
    for folder, split, frame in annotations.pictures:
        if split != "train":
            file = picture_file(folder, frame)
            copies[content_id(file)].append((file, split, frame))
    parts = {}
    for picture_id, found in copies.items():
        (file, split, first), frames = found[0], [frame for _, _, frame in found]
        if any(other != split for _, other, _ in found):
            raise ShowtellError(f"The annotations put {first.image}, or a copy of it, in val and in test.")
        samples = partial(picture_samples, file, picture_id, frames)
        parts[picture_id] = Part(step.key(picture_id, split, frames), str(first.image), split, samples)
    return parts


def write(step: Step) -> Outcome:
    step.require_agreement("narration_matches")
    step.require_agreement("detections")
    annotations = box_annotations(step.project, step.usable_ids(), derive_contexts=True)
    annotated = annotations.covers - {"train"}  # training needs sentences, which only narration has
    narrated, parts = step.keys_after(*NARRATED_INPUTS), picture_parts(step, annotations)
    for video, frames_key in step.keys_after("frames").items():
        path, split = step.videos[video].file.path, step.videos[video].split
        if split in annotated:
            by_time = fit_to_video(annotations.by_video.get(video, []), step.videos[video].info, annotations)
            key = step.key(frames_key, split, list(by_time.items()))
            parts[video] = Part(key, path, split, partial(annotated_samples, step, video, by_time))
        elif video in narrated:
            parts[video] = Part(
                step.key(narrated[video], split), path, split, partial(narrated_samples, step, video)
            )

    truth = dict.fromkeys(SPLITS, NARRATION_TRUTH)
    for split in annotated:
        truth[split] = describe_boxes("cobe.annotations", annotations.contexts_from.get(split, ""))
    about = {"language_model": step.inputs["word_embeddings"].folder.read_json("model.json"), "truth": truth}
    if derived := sorted(annotated & annotations.contexts_from.keys()):
        about[DERIVED] = derived
    return update_shards(step, parts, about, annotations.summary())
