from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from showtell.models.checkpoints import pack
from showtell.models.cobe.class_detector import ClassDetector
from showtell.models.cobe.class_task import ClassTask
from showtell.models.cobe.classifier import Classifier
from showtell.models.cobe.loading import load_tuple_detector
from showtell.models.cobe.metrics import Frame, Thing, score_tuples
from showtell.models.cobe.noun_detector import CrossedDetector, NounDetector
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.metrics import mean_of
from showtell.models.devices import Compute
from showtell.models.options import Pretrained, Schedule
from showtell.models.training import train
from tests.models.detectors.test_detectors import SHAPE, backbone, shape_picture

CLASSES = [("pepper", ""), ("pepper", "green"), ("pepper", "red"), ("pan", "hot")]
CARD = {"model": "tuple_rcnn", "architecture": "resnet18", "shape": SHAPE, "head": {"score_floor": 0.001}}
PICTURE = Image.new("RGB", (64, 48), "red")


def test_tuple_rcnn_learns_its_classes_and_never_finds_another_tuple():
    torch.manual_seed(0)
    detector, rng = ClassDetector(CARD | {"classes": CLASSES}, Compute()), np.random.default_rng(0)
    detector.resnet.load_imagenet(backbone())
    drawn = [(colour, *shape_picture(colour, rng)) for colour in ["red", "green"] * 25]
    frames = [Frame(str(n), 96, 64, [Thing("pepper", box, [c])], None) for n, (c, _, box) in enumerate(drawn)]
    read = SimpleNamespace(picture=lambda frame: drawn[int(frame.key)][1])
    task = ClassTask(detector, frames[:40], [], read, [])
    train(task, Schedule(epochs=12, batch_size=4, warmup_steps=10), Compute())

    loaded = load_tuple_detector(pack(task.model, detector.card), Compute())
    tuples = [("pepper", "red"), ("pepper", "blue"), ("pepper", "green")]
    found = loaded.detect([read.picture(frame) for frame in frames[40:]], loaded.embed_tuples(tuples))
    assert mean_of(score_tuples(found, frames[40:], tuples)) > 85
    assert {label for boxes in found for label in boxes.labels} == {0, 2}


def test_an_asked_nouns_other_contexts_take_no_share_of_the_softmax():
    detector = ClassDetector(CARD | {"classes": CLASSES}, Compute())
    for weights in detector.network.rcnn.roi_heads.box_predictor.parameters():
        torch.nn.init.zeros_(weights)
    [found] = detector.detect([PICTURE], detector.embed_tuples([("pepper", "red")]))
    assert found.scores.max() == pytest.approx(1 / 3)  # beside the background and the pan


def test_a_box_is_shared_among_its_tuples_and_a_new_class_starts_from_its_nouns():
    detector = ClassDetector(CARD | {"classes": CLASSES}, Compute())
    task = ClassTask(detector, [], [], None, [])
    assert task.shares_of(Thing("pepper", [], ["red", "green", "rare"])).tolist() == [0, 0.5, 0.5, 0]
    assert task.shares_of(Thing("pepper", [], ["rare"])).tolist() == [1, 0, 0, 0]

    layer = detector.network.rcnn.roi_heads.box_predictor.embedding
    before = layer.weight.clone()
    detector.add_classes([("pepper", "red"), ("pepper", "blue")])
    assert detector.classes == [*CLASSES, ("pepper", "blue")]
    assert torch.allclose(layer.weight, torch.cat([before, before[1:4].mean(0, keepdim=True)]))


def test_a_plain_detectors_box_gets_every_context_or_those_of_the_top_five_labels():
    words = [["knife"], ["cut", "knife"], [], [], [], ["fork"]]
    plain = SimpleNamespace(
        card={"label_words": words},
        embed_tuples=lambda tuples: tuples.index(("leek", "")),
        detect=lambda _, leek: [Boxes(np.ones((1, 4)), np.array([leek]), np.array([0.6]))],
    )
    classifier = SimpleNamespace(classify=lambda _: np.array([0.3, 0.2, 0.15, 0.15, 0.15, 0.05]))
    tuples = [("bowl", "knife"), ("leek", "cut"), ("leek", "fork"), ("leek", "knife")]
    for detector, scores in [
        (NounDetector(plain), {1: 0.2, 2: 0.2, 3: 0.2}),
        (CrossedDetector(plain, classifier), {1: 0.12, 3: 0.3}),
    ]:
        [found] = detector.detect([PICTURE], detector.embed_tuples(tuples))
        assert dict(zip(found.labels, found.scores, strict=True)) == pytest.approx(scores)


def test_a_timm_classifier_has_imagenets_labels():
    classifier = Classifier(backbone(), Compute())
    assert (classifier.frames, classifier.is_video, classifier.labels[951]) == (1, False, "lemon")
    assert classifier.classify([PICTURE]).sum() == pytest.approx(1)


def test_a_model_without_a_classifier_is_refused(tmp_path):
    from transformers import ViTConfig, ViTModel

    config = ViTConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    ViTModel(config).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="no classifier"):
        Classifier(Pretrained(name=str(tmp_path)), Compute())
