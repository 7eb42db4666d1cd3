"""The baseline that crosses a plain detector with a classifier of whole pictures or clips."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from showtell.assets.cobe.judge import CobeJudge
from showtell.assets.cobe.truth import Scene
from showtell.assets.fitting import CURVES, WEIGHTS
from showtell.assets.narration_matches.contexts import content_lemmas
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.videos.decode import jpeg_frames_at
from showtell.models.detectors.boxes import Boxes
from showtell.models.options import Pretrained

if TYPE_CHECKING:
    from showtell.models.cobe.loading import TupleDetector

CLIP_S = 2.0  # about what classifiers of Kinetics are trained on


def label_words(label: str) -> list[str]:
    """The contexts that a label stands for: "cut" and "apple" for "cutting apples"."""
    from showtell.models.text_encoders import plain_words

    text = label.replace("_", " ")
    names = [" ".join(plain_words(name)) for name in text.split(",")]  # ImageNet lists synonyms
    return sorted({*names, *plain_words(text), *content_lemmas(text)})


def add_classifier(step: Step, source: Pretrained, detector: Folder, result: Folder) -> Facts:
    """Nothing is trained: the detector's weights get a card that names the classifier."""
    with step.loading():
        from showtell.models.checkpoints import pack_tensors, unpack
        from showtell.models.cobe.classifier import Classifier

        labels = Classifier(source, step.compute).labels
    weights, card = unpack(detector.read(WEIGHTS))
    card |= {"classifier": source.model_dump(), "label_words": list(map(label_words, labels))}
    result.write(WEIGHTS, pack_tensors(weights, card))
    result.write(CURVES, detector.read(CURVES))
    return {"classifier labels": len(labels)}


class CrossingJudge(CobeJudge):
    """Gives a video classifier the clip around each frame, which the shards lack."""

    def clip(self, scene: Scene, pictures: int) -> list[Image.Image]:
        video, time_s = scene.video_id, scene.header["time_s"]
        times_s = (time_s + np.linspace(-CLIP_S / 2, CLIP_S / 2, pictures)).tolist()
        jpegs = jpeg_frames_at(self.step.source(video), self.step.videos[video].info, times_s)
        return [Image.open(io.BytesIO(jpeg)) for jpeg in jpegs]

    def detect(self, detector: "TupleDetector") -> list[Boxes]:
        from showtell.models.cobe.noun_detector import CrossedDetector

        if not (isinstance(detector, CrossedDetector) and detector.classifier.is_video):
            return super().detect(detector)
        asked, found = detector.embed_tuples(self.tuples), []
        for scene in self.track(self.truth.scenes, len(self.frames)):
            odds = detector.odds(self.clip(scene, detector.classifier.frames), self.tuples)
            found.append(detector.detect_one(scene.picture(), asked, odds))
        return found

    def details(self, result: Folder) -> dict[str, Any]:
        """The paper compares with a classifier only on the tuples that it has a label for."""
        details = super().details(result)
        if labels := self.detector.card.get("label_words"):
            known = {word for words in labels for word in words}
            details["tuples"] = [row | {"has label": row["context"] in known} for row in details["tuples"]]
        return details
