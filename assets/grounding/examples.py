"""Pictures of what grounding found: a chart of typical answers, and frames of the best and the worst."""

import io
import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import ImageOps

from showtell.assets.examples import EXAMPLES, extremes, spread
from showtell.assets.frames.archive import ARCHIVE, read_pictures
from showtell.assets.sheets import FOUND_COLOUR, TRUE_COLOUR, as_jpeg, legible
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.state import State
from showtell.assets.store.store import Store
from showtell.models.grounding.metrics import overlaps

FRAME_SIZE = (256, 256)
FRAME_PLACES = (1 / 6, 3 / 6, 5 / 6)  # as shares of a moment


def write_examples(
    result: Folder, predictions: Sequence[Row], videos: Sequence[str], store: Store, frames: State | None
) -> dict[str, list[Row]]:
    """Gives the report's `examples`, `best` and `worst`. `videos` holds the id of each prediction's."""
    ious = [prediction["iou"] for prediction in predictions]
    ranked = sorted(range(len(ious)), key=lambda i: -ious[i])
    typical = [predictions[ranked[place]] for place in spread(len(ranked))]
    result.write(EXAMPLES, plot_examples(typical))

    def pictured(i: int, name: str) -> Row:
        stills: dict[str, list[Row]] = {}
        entry = frames.finished.get(videos[i]) if frames else None
        if entry and (archive := store.result("frames", entry.key)).has(ARCHIVE):
            for kind, span in shown_spans(predictions[i]).items():
                seconds = seconds_in(span, entry.facts["frames"])
                stills[kind] = write_stills(result, f"{name}-{kind}", archive, seconds)
        return predictions[i] | {"frames": stills}

    return {"examples": typical} | {
        kind: [pictured(i, f"{kind}-{number}") for number, i in enumerate(places, 1)]
        for kind, places in extremes(ranked, ious, videos).items()
    }


def shown_spans(prediction: Row) -> dict[str, Sequence[float]]:
    """The first guess, and of the true moments the one that it overlaps most."""
    truth, guesses = prediction["truth"], prediction["guesses"]
    if not guesses:
        return {"truth": truth[0]}
    return {"truth": truth[overlaps(guesses[:1], truth).argmax()], "guess": guesses[0]}


def seconds_in(span: Sequence[float], frames: int) -> list[int]:
    times_s = np.interp(FRAME_PLACES, (0, 1), span[:2])
    return np.unique(times_s.round().clip(0, frames - 1).astype(int)).tolist()


def write_stills(result: Folder, name: str, archive: Folder, seconds: list[int]) -> list[Row]:
    stills = []
    for second, picture in zip(seconds, read_pictures(archive, seconds), strict=True):
        result.write(file := f"{name}-{second}.jpg", as_jpeg(ImageOps.contain(picture, FRAME_SIZE)))
        stills.append({"time_s": second, "picture": file})
    return stills


def plot_examples(examples: list[Row]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 0.9 + 0.4 * len(examples)), layout="constrained")
    axes = figure.subplots()
    for row, example in enumerate(examples):
        bars = ((example["truth"], -0.35, TRUE_COLOUR), (example["guesses"][:1], 0, FOUND_COLOUR))
        for spans, top, colour in bars:
            shares = [np.array([span[0], span[1] - span[0]]) / example["duration_s"] for span in spans]
            axes.broken_barh([tuple(share) for share in shares], (row + top, 0.35), color=colour)
    # Numbered as on the page, which also shows the scripts that this font lacks.
    sentences = [legible(" ".join(example["sentence"].split())) for example in examples]
    labels = [
        f"{textwrap.fill(s, 60, max_lines=1, placeholder='…')}  {n}" for n, s in enumerate(sentences, 1)
    ]
    axes.set_yticks(range(len(examples)), labels, parse_math=False)
    title = "Truth (blue) and first guess (orange), from best to worst"
    axes.set(xlim=(0, 1), xlabel="share of the video", title=title)
    axes.invert_yaxis()
    figure.savefig(jpeg := io.BytesIO(), format="jpeg", dpi=90)
    return jpeg.getvalue()
