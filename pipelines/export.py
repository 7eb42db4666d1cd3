"""Frames and pseudo-boxes in forms that other tools read."""

import json
from pathlib import Path

from showtell.assets.frames.archive import frame_name, read_jpegs
from showtell.assets.progress import track
from showtell.assets.pseudo_boxes.select import boxes_by_second, spoken_by_second
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.store import Store
from showtell.assets.tables import rows_by_video
from showtell.assets.videos.library import read_library

COCO_FILE = "annotations.json"


def copy_frames(archive: Folder, seconds: list[int], folder: Path) -> None:
    for second, jpeg in zip(seconds, read_jpegs(archive, seconds), strict=True):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / frame_name(second)).write_bytes(jpeg)


def export_frames(store: Store, folder: Path) -> str:
    frames, count = store.require("frames"), 0
    for video, path, rows in track(rows_by_video(store, "frames"), "export", len(frames.finished)):
        copy_frames(store.result_of(frames, video), [row["time_s"] for row in rows], folder / path)
        count += len(rows)
    return f"Wrote {count} frames under {folder}"


def export_coco(store: Store, folder: Path) -> str:
    """The frames that have a pseudo-box, laid out as `export_frames` does, and one COCO file."""
    state, library = store.require("pseudo_boxes"), read_library(store.require("videos"))
    made_from = store.ancestry([state])
    images: list[Row] = []
    annotations: list[Row] = []
    for video, path, rows in track(rows_by_video(store, "pseudo_boxes"), "export", len(state.finished)):
        by_second, info = boxes_by_second(rows), library[video].info
        matches = store.result_of(made_from["narration_matches"], video).read_rows()
        spoken = spoken_by_second(matches, state.record.settings["pseudo_boxes.window_s"])
        copy_frames(store.result_of(made_from["frames"], video), list(by_second), folder / path)
        for second, boxes in by_second.items():
            image = {"id": len(images) + 1, "file_name": f"{path}/{frame_name(second)}"}
            image |= {"width": info.width, "height": info.height, "video": path, "time_s": second}
            images.append(image | {"split": library[video].split, "spoken": sorted(spoken[second])})
            for box in boxes:
                x0, y0, x1, y1 = box["box"]
                width, height = round(x1 - x0, 1), round(y1 - y0, 1)
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": len(images),
                        "category_id": box["label"],
                        "iscrowd": 0,
                        "bbox": [x0, y0, width, height],
                        "area": round(width * height, 2),
                        "score": box["score"],
                        "contexts": [context["word"] for context in matches[box["match"]]["contexts"]],
                    }
                )

    numbers = {label: n for n, label in enumerate(sorted({row["category_id"] for row in annotations}), 1)}
    coco = {
        "info": {"description": "Model-labelled pseudo-boxes: detections whose class is spoken nearby"},
        "images": images,
        "annotations": [row | {"category_id": numbers[row["category_id"]]} for row in annotations],
        "categories": [{"id": number, "name": label} for label, number in numbers.items()],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / COCO_FILE).write_text(json.dumps(coco), encoding="utf-8")
    return f"Wrote {len(annotations)} boxes on {len(images)} frames to {folder / COCO_FILE}"
