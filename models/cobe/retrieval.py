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


def tuple_vectors(detector: CobeDetector, tuples: Sequence[tuple[str, str]]) -> np.ndarray:
    """[tuples, width], for any (noun, context), trained on or not. A context is any number of words."""
    if not tuples or not all(noun.strip() for noun, _ in tuples):
        raise ValueError("give at least one (noun, context) tuple, each with a noun")
    return detector.embed_tuples(tuples).cpu().numpy()


def find_objects(
    detector: CobeDetector, pictures: Sequence[Image.Image], known: np.ndarray, min_score: float = 0.01
) -> list[Objects]:
    """One box for each object, whichever tuple it is. `known` is the `tuple_vectors` of the card's `tuples`.

    The pictures should be of one size, so that no padding lets one change another's boxes.
    """
    import torch
    from torchvision.ops import nms

    from showtell.models.cobe.network import BOXES_KEPT, NMS_IOU
    from showtell.models.detectors.pictures import scale_picture

    scaled, found = [scale_picture(picture, detector.shape.short_sides[-1]) for picture in pictures], []
    with torch.no_grad(), detector.compute.autocast():
        candidates = detector.network.candidates([pixels.to(detector.compute.device) for pixels, _ in scaled])
    for (corners, vectors), (_, growth) in zip(candidates, scaled, strict=True):
        corners, vectors = corners.cpu(), vectors.cpu()
        odds = (vectors @ torch.from_numpy(known).T).logsumexp(1)  # logs, against the background's zero logit
        kept = nms(corners, odds, NMS_IOU)[:BOXES_KEPT]
        kept = kept[odds[kept].sigmoid() >= min_score]
        found.append(
            Objects((corners[kept] / growth).numpy(), odds[kept].sigmoid().numpy(), vectors[kept].numpy())
        )
    return found


def box_vector(detector: CobeDetector, picture: Image.Image, box: Sequence[float]) -> np.ndarray:
    """[width], of a box that a user chose: x0, y0, x1, y1 in the picture's pixels, cut to the picture."""
    if len(box) != 4:
        raise ValueError(f"a box is x0, y0, x1, y1, not {list(box)}")
    x0, y0, x1, y1 = corners = np.clip(box, 0, picture.size * 2).tolist()
    if not (x0 < x1 and y0 < y1):
        raise ValueError(f"the box {list(box)} covers nothing of a {picture.width}x{picture.height} picture")
    return detector.embed_boxes(picture, [corners])[0].numpy()


def chances(vectors: np.ndarray, tuples: np.ndarray) -> np.ndarray:
    """[..., tuples] for objects [..., width]: the paper's softmax(Z f)."""
    logits = vectors @ tuples.T
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))


def object_to_text(vector: np.ndarray, tuples: np.ndarray, top: int = 5) -> list[Hit]:
    """The rows of `tuples` that best describe an object, with their chances."""
    return best(chances(vector, tuples), top)


def rivals(objects: np.ndarray, known: np.ndarray, background: bool) -> np.ndarray:
    """[objects]: the log of the softmax's denominator, which no query changes."""
    return np.logaddexp.reduce(objects @ known.T, axis=1, initial=0 if background else -np.inf)


def text_to_objects(query: np.ndarray, objects: np.ndarray, known: np.ndarray, top: int = 10) -> list[Hit]:
    """The rows of `objects` that a tuple's vector best describes.

    A dot product alone would favour long vectors, whatever they show: training fixes only how an object's
    tuples compare. So the score is the log of the query's odds against the `known` tuples and the background.
    """
    return best(objects @ query - rivals(objects, known, background=True), top)


def as_words(vector: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean of the `known` tuples' vectors by an object's chances, and the entropy of those chances."""
    words = chances(vector, known) @ known
    return words, float(rivals(vector[None], known, background=False)[0] - words @ vector)


def similar_objects(
    vector: np.ndarray, objects: np.ndarray, known: np.ndarray, top: int = 10, without: Collection[int] = ()
) -> list[Hit]:
    """The rows of `objects` that the `known` tuples describe most as they do `vector`, but for `without`.

    The score is minus the KL divergence of the two objects' chances. A cosine would also count all that no
    word is about, and gets far fewer analogies right.
    """
    words, entropy = as_words(vector, known)
    hits = best(objects @ words - rivals(objects, known, background=False) + entropy, top + len(without))
    return [hit for hit in hits if hit.row not in without][:top]


def analogy(before: np.ndarray, after: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`other`, changed as `before` was to `after`: from dough, cut dough and fish, a vector for cut fish.

    It is an object's vector like any other, for `similar_objects` and `object_to_text`.
    """
    return other + after - before


def best(scores: np.ndarray, top: int) -> list[Hit]:
    """Highest first. Equal scores keep their order, so that a search repeats."""
    return [Hit(int(row), float(scores[row])) for row in np.argsort(-scores, kind="stable")[: max(0, top)]]
