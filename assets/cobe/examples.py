"""Pictures of what COBE found: a sheet of typical frames, and the frames that went best and worst."""

from collections.abc import Iterable, Sequence

from PIL import ImageOps

from showtell.assets.cobe.scoring import Scoring
from showtell.assets.cobe.truth import Scene, Truth
from showtell.assets.examples import EXAMPLES, extremes, spread
from showtell.assets.sheets import FOUND_COLOUR, TRUE_COLOUR, Tile, as_jpeg, contact_sheet, draw_boxes
from showtell.assets.store.folder import Folder, Row
from showtell.models.cobe.metrics import NO_CONTEXT, Frame, Thing, Tuples, found_nouns, judged_boxes, nouns_of
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import MATCH_IOU

SAME_OBJECT_IOU = 0.3
PICTURE_SIZE, MARK_SIZE = (640, 480), 20


def tuples_of(things: Iterable[Thing]) -> set[tuple[str, str]]:
    return {(thing.noun, context) for thing in things for context in (*thing.contexts, NO_CONTEXT)}


def answers(frame: Frame, found: Boxes, tuples: Tuples) -> list[Row]:
    """The best tuple of each of the best boxes, as many as the frame truly has."""
    import torch
    from torchvision.ops import box_iou, nms

    corners, rows = torch.tensor(found.corners).float(), []
    ious = box_iou(corners, torch.tensor([thing.box for thing in frame.things]))
    best = nms(corners, torch.tensor(found.scores).float(), SAME_OBJECT_IOU)[: len(frame.things)].tolist()
    # In the order of the true boxes that they lie on, so that the two lists read side by side.
    for i in sorted(best, key=lambda i: int(ious[i].argmax()) if ious[i].any() else len(frame.things)):
        noun, context = tuples[found.labels[i]]
        there = [thing for thing, iou in zip(frame.things, ious[i], strict=True) if iou >= MATCH_IOU]
        rows.append(
            {"noun": noun, "context": context, "box": [round(x, 1) for x in corners[i].tolist()]}
            | {"score": round(float(found.scores[i]), 3)}
            | {"right": (noun, context) in tuples_of(there)}
        )
    return rows


def describe(scene: Scene, frame: Frame, found: Boxes, tuples: Tuples) -> Row:
    truth = [{"noun": thing.noun, "contexts": thing.contexts, "box": thing.box} for thing in frame.things]
    return {"video": scene.video, "truth": truth, "found": answers(frame, found, tuples)}


def merit(example: Row) -> tuple[float, float]:
    """The share of things found. Among equals, sure and right is best, and sure and wrong is worst."""
    found, things = example["found"], len(example["truth"])
    sureness = sum(box["score"] if box["right"] else -box["score"] for box in found)
    return sum(box["right"] for box in found) / things, sureness / things


def named(noun: str, contexts: str) -> str:
    return f"{noun}, {contexts}" if contexts else noun


def tile(scene: Scene, example: Row) -> Tile:
    labelled = [(b["box"], f"{named(b['noun'], b['context'])} {b['score']:.2f}") for b in example["found"]]
    truth = "; ".join(named(thing["noun"], "/".join(thing["contexts"])) for thing in example["truth"])
    return Tile(scene.picture(), f"{scene.video}\n{truth}", labelled)


def draw_example(scene: Scene, example: Row) -> bytes:
    """Boxes carry only their number. The page gives the words, since a browser can show any script."""
    picture = ImageOps.contain(scene.picture(), PICTURE_SIZE).convert("RGB")
    scale = picture.width / scene.header["width"]
    for kind, colour in (("truth", TRUE_COLOUR), ("found", FOUND_COLOUR)):
        marked = [(row["box"], str(number)) for number, row in enumerate(example[kind], 1)]
        draw_boxes(picture, marked, scale, colour, MARK_SIZE, below=kind == "found")
    return as_jpeg(picture)


def write_examples(
    result: Folder, truth: Truth, scoring: Scoring, found: Sequence[Boxes]
) -> dict[str, list[Row]]:
    """Gives the report's `best` and `worst`."""
    tuples, judged = scoring.tuples, judged_boxes(found, truth.frames, scoring.tuples)
    if scoring.plain:
        tuples, judged = [(noun, NO_CONTEXT) for noun in nouns_of(tuples)], found_nouns(judged, tuples)
    known = set(tuples)  # a frame with none of these has no right answer
    fair = [i for i, frame in enumerate(truth.frames) if not known.isdisjoint(tuples_of(frame.things))]
    scenes = [truth.scenes[i] for i in fair]
    examples = [describe(truth.scenes[i], truth.frames[i], judged[i], tuples) for i in fair]
    result.write(EXAMPLES, contact_sheet([tile(scenes[i], examples[i]) for i in spread(len(scenes))]))

    merits = [merit(example) for example in examples]
    ranked = sorted(range(len(examples)), key=lambda i: merits[i], reverse=True)
    chosen = extremes(ranked, [share for share, _ in merits], [example["video"] for example in examples])
    for kind, places in chosen.items():
        for number, i in enumerate(places, 1):
            name = f"{kind}-{number}.jpg"
            result.write(name, draw_example(scenes[i], examples[i]))
            examples[i] |= {"time_s": scenes[i].header["time_s"], "picture": name}
    return {kind: [examples[i] for i in places] for kind, places in chosen.items()}
