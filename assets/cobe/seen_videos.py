"""Which of another corpus's videos had a part in making a checkpoint."""

from typing import NamedTuple

from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.annotations.video_names import VideoNames
from showtell.assets.cobe.origin import Origin
from showtell.assets.cobe.truth import Truth
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.supervision import noun_classes


class Seen(NamedTuple):
    trained: set[str]  # the checkpoint was trained or chosen on these
    warnings: list[str]


def seen_videos(origin: Origin, truth: Truth, by_name: bool) -> Seen:
    """A project's videos are known by their content. A file of boxes gives only their names."""
    if not (origin.project and origin.shards):
        unknown = "This file does not say which videos it was trained on, so they may be among these."
        return Seen(set(), [f"{unknown} Name its project to have them left out."])
    parts, videos = origin.shards.parts(), {scene.video for scene in truth.scenes}
    used = [part for part in parts if part["split"] != "test"]
    if by_name:
        trained = set(filter(VideoNames(part["video"] for part in used).matches, videos))
    else:
        ids = {part["video_id"] for part in used}
        trained = {scene.video for scene in truth.scenes if scene.video_id in ids}

    settings, warnings = origin.lineage()["settings"], []
    learned_boxes = settings.get("cobe.labelled", "off") != "off"
    if learned_boxes or settings.get("detector.model") == "epic":
        tested = [part["video"] for part in parts if part["split"] == "test"]
        try:
            boxed = boxed_among(videos, origin.project, settings.get("epic.boxes", ""), tested)
        except ShowtellError as error:
            boxed, warnings = set(), [f"Videos of its epic.boxes may be among these: {error}."]
        if learned_boxes:
            trained |= boxed
        elif boxed := boxed - trained:
            warnings.append(
                f"The detector that made its pseudo-boxes was trained on {len(boxed)} of these videos, "
                f"such as {min(boxed)}, which can flatter it."
            )
    if trained:
        count = f"{len(trained)}, such as {min(trained)}"
        warnings.append(f"Videos left out, since the checkpoint was trained or chosen on them: {count}.")
    return Seen(trained, warnings)


def boxed_among(videos: set[str], project: Project, file: str, tested: list[str]) -> set[str]:
    """Those in a file of labelled boxes, but for the project's test videos, which nothing is fitted on."""
    names, spared = VideoNames(videos), VideoNames(tested)
    frames = read_boxes(project.path(file), noun_classes(project)).frames
    sources = {str(frame.video or frame.image) for frame in frames if frame.objects}
    return {video for name in sources if not spared.matches(name) for video in names.matches(name)}
