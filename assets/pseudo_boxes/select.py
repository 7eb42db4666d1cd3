from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, groupby, islice, zip_longest

import pyarrow as pa

from showtell.assets.detections.detect import SCHEMA as DETECTIONS
from showtell.assets.detections.detect import SECONDS, seconds_near
from showtell.assets.frames.archive import read_pictures
from showtell.assets.narration_matches.match import LACKING
from showtell.assets.pseudo_boxes.persistence import keep_persistent
from showtell.assets.settings.schema import PseudoBoxes
from showtell.assets.sheets import TILES, Tile, contact_sheet
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import Manifest, total, without_failures

SCHEMA = DETECTIONS.append(pa.field("match", pa.int32()))  # the row in narration_matches that named it
SHEET = "contact_sheet.jpg"
NOUNS_NAMED = 10
ADD_CLASSES = "Add them to its classes, or lower pseudo_boxes.threshold."
CHANGE_DETECTOR = (
    "Set detector.model to google/owlvit-base-patch32 and detector.classes_from to narration, "
    "or train a detector with epic.boxes."
)


def boxes_by_second(rows: list[Row]) -> dict[int, list[Row]]:
    """Stored boxes are in order of time."""
    return {second: list(boxes) for second, boxes in groupby(rows, key=lambda row: row["time_s"])}


def spoken_by_second(matches: list[Row], window_s: float) -> dict[int, dict[str, int]]:
    """For each second, the labels that are spoken nearby, each with the row of its nearest match."""
    spoken: dict[int, dict[str, int]] = defaultdict(dict)
    for number, match in enumerate(matches):
        for second in seconds_near(match["start_s"], window_s):
            rival = matches[spoken[second].setdefault(match["label"], number)]
            if abs(match["start_s"] - second) < abs(rival["start_s"] - second):
                spoken[second][match["label"]] = number
    return spoken


def keep_spoken(detections: list[Row], matches: list[Row], settings: PseudoBoxes) -> Iterator[Row]:
    spoken = spoken_by_second(matches, settings.window_s)
    for row in detections:
        if row["score"] >= settings.threshold and row["label"] in spoken[row["time_s"]]:
            yield row | {"match": spoken[row["time_s"]][row["label"]]}


def select(step: Step) -> Outcome:
    step.require_agreement("narration_matches")
    settings = step.settings.pseudo_boxes

    def work(video: str, result: Folder) -> Facts:
        found, matches = (
            step.result(name, video).read_rows() for name in ("detections", "narration_matches")
        )
        boxes = list(keep_spoken(found, matches, settings))
        if settings.neighbours:
            looked_at = set(step.result("detections", video).read_json(SECONDS))
            boxes = list(keep_persistent(boxes, boxes_by_second(found), looked_at, settings))
        return {"boxes": result.write_rows(boxes, SCHEMA), "classes": count_classes(boxes, matches)}

    persistence = [settings.neighbours, settings.neighbour_iou] if settings.neighbours else None
    manifest = step.refresh(step.keys_after("detections", "narration_matches", also=persistence), work)
    return Outcome(manifest, lambda state: summarize(step, manifest, state))


def count_classes(boxes: list[Row], matches: list[Row]) -> dict[str, list[int]]:
    """By class, its boxes and the times that it is spoken."""
    found, spoken = (Counter(row["label"] for row in rows) for rows in (boxes, matches))
    return {label: [found[label], times] for label, times in spoken.items()}


def yield_by_class(step: Step, manifest: Manifest) -> list[Row]:
    boxes, spoken = Counter[str](), Counter[str]()
    for video, entry in without_failures(manifest).items():
        if (classes := entry.facts.get("classes")) is None:  # 0.1.0 did not count them
            results = step.store.result("pseudo_boxes", entry.key), step.result("narration_matches", video)
            classes = count_classes(*(result.read_rows() for result in results))
        for label, (found, times) in classes.items():
            boxes[label] += found
            spoken[label] += times
    return [
        {"class": name, "boxes": count, "times spoken": spoken[name]} for name, count in boxes.most_common()
    ]


def summarize(step: Step, manifest: Manifest, state: Folder) -> Summary:
    boxed = ((video, entry) for video, entry in manifest.items() if entry.facts.get("boxes"))
    rows = {v: step.store.result("pseudo_boxes", e.key).read_rows() for v, e in islice(boxed, TILES)}
    summary = Summary({"boxes": total(manifest, "boxes"), "by class": yield_by_class(step, manifest)})
    if rows:
        state.write(SHEET, contact_sheet(sample_tiles(step, rows)))
        summary.metadata["contact sheet"] = step.picture(state, SHEET)

    lacking = step.inputs["narration_matches"].record.metadata[LACKING][:NOUNS_NAMED]
    # Training takes only some of the boxes, so twice its minimum is still few.
    if total(manifest, "boxes") < 2 * step.settings.cobe.min_boxes and lacking:
        nouns = ", ".join(f"{row['noun']} ({row['times']})" for row in lacking)
        advice = ADD_CLASSES if step.settings.detector.is_open_vocabulary else CHANGE_DETECTOR
        summary.notes.append(
            f"Only {total(manifest, 'boxes')} pseudo-boxes came out. The detector has no class for these "
            f"often-spoken nouns: {nouns}. {advice}"
        )
    return summary


def sample_tiles(step: Step, rows: dict[str, list[Row]]) -> list[Tile]:
    """A frame from each video in turn, so that no one video fills the sheet."""
    frames = step.store.ancestry([step.inputs["detections"]])["frames"]
    by_video = [
        [(video, second, boxes) for second, boxes in boxes_by_second(found).items()]
        for video, found in rows.items()
    ]
    tiles = []
    for video, second, boxes in islice(filter(None, chain(*zip_longest(*by_video))), TILES):
        [picture] = read_pictures(step.store.result_of(frames, video), [second])
        match = step.result("narration_matches", video).read_rows()[boxes[0]["match"]]
        said = " ".join(match["sentence"][max(0, match["first"] - 2) :])
        labelled = [(row["box"], f"{row['label']} {row['score']:.2f}") for row in boxes]
        tiles.append(Tile(picture, f"{second} s, {step.videos[video].file.path}\n{said}", labelled))
    return tiles
