"""The baseline that crosses a plain detector with a classifier of whole pictures or clips."""

from showtell.assets.fitting import CURVES, WEIGHTS
from showtell.assets.narration_matches.contexts import content_lemmas
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.models.options import Pretrained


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
