"""Search in the space that COBE's objects and words share.

The first functions turn pictures and words into vectors. The rest need only NumPy and those vectors, which
are float32 rows of `cobe.head.width` numbers, and can be compared only if one checkpoint made them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from showtell.models.cobe.detector import CobeDetector


@dataclass(frozen=True)
class Objects:
    """The objects in one picture, the surest first. They have no label: their vectors answer any words."""

    corners: np.ndarray  # [n, 4]: x0, y0, x1, y1 in the picture's pixels
    scores: np.ndarray  # [n]: the chance that each is any known tuple, and not background
    vectors: np.ndarray  # [n, width]


class Hit(NamedTuple):
    row: int  # of the vectors that were searched
    score: float


def tuple_vectors(detector: "CobeDetector", tuples: Sequence[tuple[str, str]]) -> np.ndarray:
    """[tuples, width], for any (noun, context), trained on or not. A context is any number of words."""
    if not tuples or not all(noun.strip() for noun, _ in tuples):
        raise ValueError("give at least one (noun, context) tuple, each with a noun")
    return detector.embed_tuples(tuples).cpu().numpy()


def find_objects(
    detector: "CobeDetector", picture: Image.Image, known: np.ndarray, min_score: float = 0.01
) -> Objects:
    """What an index keeps of a picture. `known` is the `tuple_vectors` of the card's `tuples`.

    Scores run low, since in training an object was background wherever nobody spoke of it.
    """
    corners, scores, vectors = detector.find_objects(picture, known, min_score)
    return Objects(corners.numpy(), scores.numpy(), vectors.numpy())


def box_vector(detector: "CobeDetector", picture: Image.Image, box: Sequence[float]) -> np.ndarray:
    """[width], of a box that a user chose: x0, y0, x1, y1 in the picture's pixels, cut to the picture."""
    if len(box) != 4:
        raise ValueError(f"a box is x0, y0, x1, y1, not {list(box)}")
    x0, y0, x1, y1 = corners = np.clip(box, 0, picture.size * 2).tolist()
    if not (x0 < x1 and y0 < y1):
        raise ValueError(f"the box {list(box)} covers nothing of a {picture.width}x{picture.height} picture")
    return detector.embed_boxes(picture, [corners])[0].numpy()


def object_to_text(vector: np.ndarray, tuples: np.ndarray, top: int = 5) -> list[Hit]:
    """The rows of `tuples` that best describe an object, with the paper's chances, softmax(Z f)."""
    logits = tuples @ vector
    return best(np.exp(logits - np.logaddexp.reduce(logits)), top)


def text_to_objects(query: np.ndarray, objects: np.ndarray, known: np.ndarray, top: int = 10) -> list[Hit]:
    """The rows of `objects` that a tuple's vector best describes.

    A dot product alone would favour long vectors, whatever they show: training fixes only how an object's
    tuples compare. So the score is the log of the query's odds against the `known` tuples and the background.
    """
    rivals = np.logaddexp.reduce(objects @ known.T, axis=1, initial=0)
    return best(objects @ query - rivals, top)


def similar_objects(
    vector: np.ndarray, objects: np.ndarray, top: int = 10, without: Collection[int] = ()
) -> list[Hit]:
    """The rows of `objects` that are nearest by cosine, but for those in `without`."""
    lengths = np.linalg.norm(objects, axis=1) * np.linalg.norm(vector)
    hits = best(objects @ vector / lengths.clip(1e-12), top + len(without))
    return [hit for hit in hits if hit.row not in without][:top]


def analogy(before: np.ndarray, after: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`other`, changed as `before` was to `after`: from dough, cut dough and fish, a vector for cut fish.

    It is an object's vector like any other, for `similar_objects` and `object_to_text`.
    """
    return other + after - before


def best(scores: np.ndarray, top: int) -> list[Hit]:
    """Highest first. Equal scores keep their order, so that a search repeats."""
    return [Hit(int(row), float(scores[row])) for row in np.argsort(-scores, kind="stable")[: max(0, top)]]
