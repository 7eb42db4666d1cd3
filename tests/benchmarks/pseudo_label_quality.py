"""Precision and yield of pseudo-boxes, with each photograph as a frame and its captions as the narration.

The threshold is chosen on the train photographs: the lowest, in steps of 0.05, at which 80% of the boxes that
pass the narration filter are right. The figures to quote are those of the val photographs.
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from showtell.assets.detections.detect import as_rows
from showtell.assets.fingerprints import latest_commit
from showtell.assets.narration.transcript import Word
from showtell.assets.narration_matches.match import matches_in
from showtell.assets.narration_matches.matcher import Matcher
from showtell.assets.narration_matches.vocabulary import build_vocabulary
from showtell.assets.pseudo_boxes.select import keep_spoken
from showtell.assets.settings.schema import Detector, PseudoBoxes
from showtell.assets.store.keys import digest
from showtell.models.detectors.open_vocabulary import OpenVocabularyDetector
from showtell.models.detectors.pretrained import TransformersDetector
from showtell.models.devices import choose_compute
from showtell.models.options import Pretrained

THRESHOLDS = [round(0.05 * n, 2) for n in range(1, 20)]
WANTED_PRECISION = 80
FILTERS = {"detector alone": None, "five captions": 5, "first caption": 1}


def detections(arguments, truth, names):
    """By photograph, the rows that the `detections` asset would store."""
    source = Pretrained(name=arguments.model, revision=latest_commit(arguments.model))
    settings, compute = Detector(), choose_compute("auto", "auto")
    key = digest(
        source.revision, settings.short_side, settings.min_score, compute.precision, list(truth.imgs)
    )
    if not (cached := arguments.cache / f"{key}.json").exists():
        if arguments.open_vocabulary:
            detector, labels = OpenVocabularyDetector(source, names, compute), dict(enumerate(names))
        else:
            detector = TransformersDetector(source, settings.short_side, compute)
            labels = detector.model.config.id2label
        found = []
        for photo in truth.imgs.values():
            picture = Image.open(arguments.photos / "images" / photo["file_name"]).convert("RGB")
            [boxes] = detector.detect([picture], settings.min_score)
            found.append(list(as_rows(boxes, labels, 0, picture.size)))
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(json.dumps(found))
    return dict(zip(truth.imgs, json.loads(cached.read_text()), strict=True))


def select(rows, captions, matcher, threshold):
    """With no captions, the threshold alone."""
    if captions is None:
        return [row for row in rows if row["score"] >= threshold]
    sentences = ([Word(word, 0, 0) for word in caption.split()] for caption in captions)
    matches = [match for sentence in sentences for match in matches_in(sentence, matcher)]
    return list(keep_spoken(rows, matches, PseudoBoxes(threshold=threshold)))


def judge(truth, kept):
    """COCO's matching at IoU 0.5: a second box on one object is wrong, and one on a crowd is neither."""
    ids = {category["name"]: number for number, category in truth.cats.items()}
    results = [
        {"image_id": photo, "category_id": ids[row["label"]], "score": row["score"]}
        | {"bbox": [*row["box"][:2], row["box"][2] - row["box"][0], row["box"][3] - row["box"][1]]}
        for photo, rows in kept.items()
        for row in rows
    ]
    right = wrong = 0
    if results:
        with contextlib.redirect_stdout(io.StringIO()):
            evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
            params = evaluation.params
            params.imgIds, params.iouThrs, params.maxDets = list(kept), np.array([0.5]), [len(results)]
            params.areaRng = params.areaRng[:1]
            evaluation.evaluate()
        for one in filter(None, evaluation.evalImgs):
            matched = one["dtMatches"][0][~one["dtIgnore"][0].astype(bool)] > 0
            right, wrong = right + int(matched.sum()), wrong + int((~matched).sum())
    return {
        "boxes": len(results),
        "right": right,
        "wrong": wrong,
        "precision": round(100 * right / max(1, right + wrong), 1),
        "recall": round(100 * right / len(truth.getAnnIds(list(kept), iscrowd=False)), 1),
        "photographs with a box": sum(map(bool, kept.values())),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="holds images/, instances.json and captions.json")
    parser.add_argument("--model", default=Detector().model)
    parser.add_argument("--open-vocabulary", action="store_true", help="tell the model COCO's 80 names")
    parser.add_argument("--also", type=float, nargs="*", default=[], help="more thresholds to show on val")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "showtell-label-quality")
    arguments = parser.parse_args()

    with contextlib.redirect_stdout(io.StringIO()):
        truth, told = (COCO(arguments.photos / f"{name}.json") for name in ("instances", "captions"))
    names = [category["name"] for category in truth.cats.values()]
    found, matcher = detections(arguments, truth, names), Matcher(build_vocabulary(names))

    def measure(split, captions, threshold):
        kept = {}
        for photo in (n for n, photo in truth.imgs.items() if photo["coco_split"].startswith(split)):
            said = captions and [row["caption"] for row in told.imgToAnns[photo][:captions]]
            rows = [row for row in found[photo] if row["label"] in names]  # not DETR's unused labels
            kept[photo] = select(rows, said, matcher, threshold)
        return judge(truth, kept)

    sweep = {threshold: measure("train", 5, threshold) for threshold in THRESHOLDS}
    for threshold, figures in sweep.items():
        print(f"train, five captions, {threshold:.2f}: {figures}")
    enough = (t for t, figures in sweep.items() if figures["precision"] >= WANTED_PRECISION)
    chosen = next(enough, max(sweep, key=lambda t: sweep[t]["precision"]))
    print(f"chosen: {chosen}")
    for threshold in (chosen, *arguments.also):
        for name, captions in FILTERS.items():
            print(f"val, {name}, {threshold:.2f}: {measure('val', captions, threshold)}")


if __name__ == "__main__":
    main()
