"""Pictures of what COBE found: a sheet of typical frames, and the frames that went best and worst."""

from collections.abc import Sequence

from PIL import ImageOps

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.examples import EXAMPLES, extremes, spread
from showtell.assets.sheets import FOUND_COLOUR, TRUE_COLOUR, Tile, as_jpeg, contact_sheet, draw_boxes
from showtell.assets.store.folder import Folder, Row
from showtell.models.cobe.metrics import Frame, Tuples, count_tuples, judged_boxes
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import MATCH_IOU

SAME_OBJECT_IOU = 0.3
PICTURE_SIZE, MARK_SIZE = (640, 480), 20


def answers(frame: Frame, found: Boxes, tuples: Tuples) -> list[Row]:
    """The best tuple of each of the best boxes, as many as the frame truly has."""
    import torch
    from torchvision.ops import box_iou, nms

    corners, rows = torch.tensor(found.corners), []
    ious = box_iou(corners, torch.tensor([thing.box for thing in frame.things]))
    best = nms(corners, torch.tensor(found.scores), SAME_OBJECT_IOU)[: len(frame.things)].tolist()
    # In the order of the true boxes that they lie on, so that the two lists read side by side.
    for i in sorted(best, key=lambda i: int(ious[i].argmax()) if ious[i].any() else len(frame.things)):
        noun, context = tuples[found.labels[i]]
        there = [thing for thing, iou in zip(frame.things, ious[i], strict=True) if iou >= MATCH_IOU]
        rows.append(
            {"noun": noun, "context": context, "box": [round(x, 1) for x in corners[i].tolist()]}
            | {"score": round(float(found.scores[i]), 3)}
            | {"right": any(thing.noun == noun and context in thing.contexts for thing in there)}
        )
    return rows


def describe(data: CobeData, frame: Frame, found: Boxes, tuples: Tuples) -> Row:
    truth = [{"noun": thing.noun, "contexts": thing.contexts, "box": thing.box} for thing in frame.things]
    video = data.sources[frame.key][0]["video"]
    return {"video": video, "truth": truth, "found": answers(frame, found, tuples)}


def merit(example: Row) -> tuple[float, float]:
    """The share of things found. Among equals, sure and right is best, and sure and wrong is worst."""
    found, things = example["found"], len(example["truth"])
    sureness = sum(box["score"] if box["right"] else -box["score"] for box in found)
    return sum(box["right"] for box in found) / things, sureness / things


def tile(data: CobeData, frame: Frame, example: Row) -> Tile:
    labelled = [(b["box"], f"{b['noun']}, {b['context']} {b['score']:.2f}") for b in example["found"]]
    truth = "; ".join(f"{thing.noun}, {'/'.join(thing.contexts)}" for thing in frame.things)
    return Tile(data.picture(frame), f"{example['video']}\n{truth}", labelled)


def draw_example(data: CobeData, frame: Frame, example: Row) -> bytes:
    """Boxes carry only their number. The page gives the words, since a browser can show any script."""
    picture = ImageOps.contain(data.picture(frame), PICTURE_SIZE).convert("RGB")
    for kind, colour in (("truth", TRUE_COLOUR), ("found", FOUND_COLOUR)):
        marked = [(row["box"], str(number)) for number, row in enumerate(example[kind], 1)]
        draw_boxes(picture, marked, picture.width / frame.width, colour, MARK_SIZE, below=kind == "found")
    return as_jpeg(picture)


def write_examples(
    result: Folder, data: CobeData, frames: Sequence[Frame], found: Sequence[Boxes], tuples: Tuples
) -> dict[str, list[Row]]:
    """Gives the report's `best` and `worst`."""
    judged = judged_boxes(found, frames, tuples)
    examples = [describe(data, frame, boxes, tuples) for frame, boxes in zip(frames, judged, strict=True)]
    result.write(EXAMPLES, contact_sheet([tile(data, frames[i], examples[i]) for i in spread(len(frames))]))

    known = set(tuples)  # a frame with none of these has no right answer
    fair = [i for i, frame in enumerate(frames) if not known.isdisjoint(count_tuples([frame]))]
    merits = [merit(example) for example in examples]
    ranked = sorted(fair, key=lambda i: merits[i], reverse=True)
    chosen = extremes(ranked, [share for share, _ in merits], [example["video"] for example in examples])
    for kind, places in chosen.items():
        for number, i in enumerate(places, 1):
            name = f"{kind}-{number}.jpg"
            result.write(name, draw_example(data, frames[i], examples[i]))
            header = data.shards.header(data.sources[frames[i].key][0])
            examples[i] |= {"time_s": header["time_s"], "picture": name}
    return {kind: [examples[i] for i in places] for kind, places in chosen.items()}
