import numpy as np
import pytest
from PIL import Image

from showtell.assets.errors import ShowtellError
from showtell.assets.frames.archive import read_pictures
from showtell.assets.objects.drawing import frames_as_trained
from showtell.assets.objects.finder import ObjectFinder, Vocabulary
from showtell.assets.objects.phrases import as_tuple
from showtell.assets.project import Project
from showtell.assets.videos.probe import probe
from showtell.models.checkpoints import pack_tensors
from showtell.models.cobe.class_detector import ClassDetector
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.pictures import augment
from showtell.models.devices import Compute
from tests.checkpoints import SHAPE, TUPLES, untrained_cobe
from tests.footage import draw, write_video
from tests.projects import run

PICTURE = Image.fromarray(draw(1.5))


def load(folder, **card):
    (folder / "model.safetensors").write_bytes(untrained_cobe(folder, **card))
    return ObjectFinder.load(folder, precision="float32")


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    return load(tmp_path_factory.mktemp("copied"))


@pytest.mark.parametrize(
    ("phrase", "wanted"),
    [
        ("The Sliced tomatoes!", ("tomato", "sliced")),
        ("tomatoes, thinly sliced", ("tomato", "thinly sliced")),
        ("an egg being cracked", ("egg", "cracked")),
        ("hot frying pans", ("frying pan", "hot")),
        ("egg in a frying pan", ("egg", "in frying pan")),
        ("washed leek", ("leek", "washed")),
        (("egg yolk", "raw"), ("egg yolk", "raw")),
        ("egg", ("egg", "")),
    ],
)
def test_a_phrase_is_a_noun_and_a_context(phrase, wanted):
    assert as_tuple(phrase, {"tomato", "egg", "frying pan", "pan"}) == wanted


@pytest.mark.parametrize("phrase", ["", " , raw", "the ?", "egg " * 100, ("a", "b", "c")])
def test_a_phrase_without_an_object_is_refused(phrase):
    with pytest.raises(ShowtellError, match="object"):
        as_tuple(phrase, {"egg"})


def test_the_network_gets_the_pixels_that_training_gave_it(finder, tmp_path):
    video = write_video(tmp_path / "videos/a.mp4", 2)
    run(tmp_path, "frames")
    store = Project.open(tmp_path).store
    frames = store.require("frames")
    [stored] = read_pictures(store.result_of(frames, *frames.manifest), [1])
    rng = np.random.default_rng(0)
    trained = [pixels for pixels, *_ in augment([(stored, Boxes.certain([], []))] * 8, [32], rng)]

    seen, transform = [], finder.detector.network.rcnn.transform
    stored.save(tmp_path / "frame.png")
    with transform.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0])):
        finder.detect(tmp_path / "frame.png")
        finder.detect(list(frames_as_trained(video, probe(video), 2, 90))[2])
    assert seen[0].equal(seen[1]) and any(seen[0].equal(pixels / 255) for pixels in trained)


def test_detections_are_the_models_own_in_the_pictures_pixels(finder):
    found = finder.detect(PICTURE, min_score=0)
    [boxes] = finder.detector.detect([PICTURE], finder.detector.embed_tuples(finder.tuples))
    assert found and [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    best = found[0].labels[0]
    same = np.abs(boxes.corners - found[0].box).max(1) < 0.1
    assert boxes.scores[same].max() == pytest.approx(found[0].score * best.score, rel=0.01)
    assert finder.detect(PICTURE, min_score=1.1) == []
    assert sum(label.score for label in finder.describe(PICTURE, found[0].box, 9)) == pytest.approx(
        1, abs=1e-3
    )


def test_an_object_gets_a_named_tuple_only_if_that_fits_it(finder):
    tuples = [*finder.tuples, ("egg", "boiled")]

    def labels(logits, *asked):
        return list(map(str, finder.labels(np.float32(logits), Vocabulary(tuples, np.eye(5), list(asked)))))

    raw_egg, tomato = [5, 2, 0, 0, 1], [0, 0, 0, 5, 1]
    assert labels(raw_egg) == ["egg, raw", "egg, fried", "egg, boiled"]
    assert labels(raw_egg, 0, 1, 3, 4) == ["egg, raw", "egg, boiled"]
    assert labels(tomato, 0, 4) == []
    words = finder.vocabulary(["eggs", "raw egg", "washed leek"])
    assert [words.tuples[row] for row in words.asked] == [
        ("egg", "raw"),
        ("egg", "fried"),
        ("leek", "washed"),
    ]


def test_other_checkpoints_are_used_as_far_as_they_go(tmp_path):
    assert load(tmp_path, nouns_only=True).tuples == [("egg", ""), ("frying pan", ""), ("tomato", "")]
    wordless = load(tmp_path, tuples=[])
    assert {str(each.labels[0]) for each in wordless.detect(PICTURE, "egg", 0)} == {"egg"}
    with pytest.raises(ShowtellError, match="Name those"):
        wordless.detect(PICTURE)
    card = {"model": "tuple_rcnn", "architecture": "resnet18", "shape": SHAPE, "classes": TUPLES}
    card["head"] = {"score_floor": 0}
    baseline = pack_tensors(ClassDetector(card, Compute()).network.state_dict(), card)
    for data, cause in {
        baseline: "baseline",
        pack_tensors({}, {}): "not a checkpoint of COBE",
        b"?": "card",
    }.items():
        (tmp_path / "other").write_bytes(data)
        with pytest.raises(ShowtellError, match=cause):
            ObjectFinder.load(tmp_path / "other")


def test_a_bad_device_or_an_array_is_told_why(finder, tmp_path):
    for device in ("gpu", "cuda:99"):
        with pytest.raises(ShowtellError, match=f"Cannot use the device {device}"):
            ObjectFinder.load(tmp_path, device)
    with pytest.raises(ShowtellError, match="fromarray"):
        finder.detect(np.asarray(PICTURE))
