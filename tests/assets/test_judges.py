"""The two judges and their pages, on real shards, with stand-in models whose answers are known."""

import base64
import io
import json
from html.parser import HTMLParser
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from showtell.assets.cobe.judge import CobeJudge
from showtell.assets.fitting import WEIGHTS
from showtell.assets.grounding.judge import GroundingJudge
from showtell.assets.judging import Incomparable, intervals, load_checkpoint, paired, scores_of
from showtell.assets.project import Project
from showtell.assets.report_page import render_page
from showtell.assets.shards.reader import Shards, index_name
from showtell.assets.shards.writer import Part, update_shards
from showtell.assets.sheets import as_jpeg
from showtell.assets.stage import Stage, Summary
from showtell.assets.step import RunOptions, Step
from showtell.models.detectors.boxes import Boxes
from showtell.models.options import GroundingShape
from tests.footage import read_time
from tests.projects import make_project, run

HOSTILE = """"'><script>alert(1)</script><img src=x onerror=alert(1)></style>{{ 7 * 7 }} $^$ 玉ねぎ\nبصل"""
RECIPE = {"settings": {"side": 56, "model": "./encoder"}, "models": {"./encoder": "abc"}}
BOX, ELSEWHERE = [10, 10, 40, 40], [50, 10, 60, 40]
TUPLES = [["egg", HOSTILE], ["egg", "raw"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = make_project(tmp_path_factory.mktemp("judged"))
    run(folder, "frames")
    return folder


def step_of(folder, name, needs="frames"):
    return Step(Project.open(folder), Stage(name, "", "", "", needs=(needs,)), RunOptions())


def write_shards(step, samples_of, about):
    """One training video and two test videos. `samples_of` takes a video's place and its id."""
    parts = {
        video: Part(video, f"{n}{HOSTILE}", "test" if n else "train", lambda n=n, v=video: samples_of(n, v))
        for n, video in enumerate(sorted(step.videos))
    }
    outcome = update_shards(step, parts, about, Summary())
    outcome.summarize(outcome.location)
    return Shards(outcome.location, index_name(step.number))


def checkpoint(step, name, **card):
    folder = step.store.result(step.stage.name, name)
    folder.write(WEIGHTS, json.dumps(card).encode())
    return folder


class StandIn:
    """Either model. It gives the answer on its card, whatever it is asked."""

    calls = 0

    def __init__(self, weights, *_):
        self.card = json.loads(weights)

    def ground(self, timeline, sentences):
        StandIn.calls += 1
        return [self.card["answer"]] * len(sentences)

    def embed_tuples(self, tuples):
        return tuples

    def detect(self, pictures, tuples):
        StandIn.calls += 1
        label = tuples.index(("egg", HOSTILE))
        return [Boxes(np.array([self.card["answer"]], np.float32), np.array([label]), np.float32([0.5]))]


@pytest.fixture
def grounding(folder, monkeypatch):
    """The first test video has three queries that the checkpoint gets right, and the second one it misses."""

    def samples_of(place, video):
        spans = [[[0, 1]]] * 3 if place < 2 else [[[1, 3.5]]]
        header = {"video_id": video, "duration_s": 3.5}
        header["queries"] = [{"sentence": HOSTILE, "spans": span} for span in spans]
        return [{"json": header, "kind.times.npy": np.arange(3.0), "kind.npy": np.eye(3, dtype=np.float16)}]

    monkeypatch.setattr("showtell.models.grounding.loading.load_grounder", StandIn)
    monkeypatch.setattr(StandIn, "calls", 0)
    step = step_of(folder, "moments")
    shards = write_shards(step, samples_of, {"features": {"kind": RECIPE}})
    reviewed = checkpoint(step, "reviewed", features={"kind": RECIPE}, answer=[[0, 1, 0.9]])
    return GroundingJudge(step, shards, "test", reviewed)


@pytest.fixture
def objects(folder, monkeypatch):
    """A step, and shards with an egg in two frames of each video."""

    def samples_of(place, video):
        things = [{"noun": "egg", "box": BOX if place < 2 else ELSEWHERE, "contexts": [HOSTILE]}]
        header = {"time_s": 1, "width": 64, "height": 48, "things": things, "spoken": ["egg"]}
        return [{"json": header, "jpg": as_jpeg(Image.new("RGB", (64, 48)))}] * 2

    monkeypatch.setattr("showtell.models.cobe.loading.load_tuple_detector", StandIn)
    monkeypatch.setattr(StandIn, "calls", 0)
    step = step_of(folder, "objects")
    return step, write_shards(step, samples_of, {"truth": dict.fromkeys(["train", "val", "test"], "")})


@pytest.fixture
def cobe(objects):
    """The checkpoint finds the egg in both frames of the first test video, and in neither of the second."""
    return CobeJudge(*objects, "test", checkpoint(objects[0], "reviewed", tuples=TUPLES, answer=BOX))


def test_grounding_counts_each_query_and_draws_whole_videos(grounding):
    scorer = grounding.score(grounding.checkpoint)
    assert (grounding.lack, grounding.samples) == (None, {"queries": 4, "videos": 2})
    assert scorer(np.array([[1, 1], [2, 0], [1, 3]]))["mIoU"].tolist() == [75, 100, 50]
    assert scores_of(grounding.baselines()["fixed position"], 2)["R1@0.7"] == 75


def test_grounding_shows_lengths_and_the_frames_of_truth_and_guess(grounding):
    result = grounding.step.store.root / "shown"
    grounding.score(grounding.checkpoint)
    details = grounding.details(result)
    assert StandIn.calls == 2  # once for each video
    lengths = [(row["length"], row["queries"], row["mIoU"]) for row in details["by_length"]]
    assert lengths == [("up to 2 s", 3, 100), ("2 to 5 s", 1, 0)]
    assert len(result.read_json("predictions.json")) == 4 and result.has("examples.jpg")

    [worst] = details["worst"]
    for kind, seconds in {"truth": [1, 2], "guess": [0, 1]}.items():
        assert [read_time(result.read(still["picture"])) for still in worst["frames"][kind]] == seconds


def test_without_frames_an_example_has_only_its_timeline(grounding, folder):
    grounding.step = step_of(folder, "moments", needs="videos")
    details = grounding.details(grounding.step.store.root / "bare")
    assert [example["frames"] for example in details["best"]] == [{}] * 3


def test_a_renamed_encoder_is_comparable_and_other_features_are_not(grounding):
    def score(features):
        return grounding.score(checkpoint(grounding.step, "older", features=features, answer=[]))

    renamed = {"settings": {"side": 56, "model": "/old/place"}, "models": {"/old/place": "abc"}}
    assert scores_of(score({"kind": renamed}), 2)["mIoU"] == 0
    retrained = RECIPE | {"models": {"./encoder": "xyz"}}
    resized = RECIPE | {"settings": {"side": 224, "model": "./encoder"}}
    for features in ({"kind": retrained}, {"kind": resized}, {"kind": RECIPE, "gone": RECIPE}):
        with pytest.raises(Incomparable):
            score(features)


def test_a_checkpoint_whose_text_model_changed_or_went_is_incomparable(folder, tmp_path):
    step, words = step_of(folder, "moments"), tmp_path / "words.txt"
    words.write_text("leek 1 2")
    pinned, older = step.pin(str(words)), checkpoint(step, "older")

    def load():
        return load_checkpoint(step, older, lambda weights, compute, locate: locate(pinned))

    assert load() == pinned
    for change in (lambda: words.write_text("leek 3 4"), words.unlink):
        change()
        with pytest.raises(Incomparable, match="changed or gone"):
            load()


def test_a_checkpoint_of_another_network_is_incomparable_but_a_fault_of_the_machine_is_not(folder):
    step = step_of(folder, "moments")
    older = checkpoint(step, "older")
    with pytest.raises(Incomparable, match="does not fit"):
        load_checkpoint(step, older, lambda *_: torch.nn.Linear(1, 1).load_state_dict({}))
    with pytest.raises(Incomparable, match="does not fit"):
        load_checkpoint(step, older, lambda *_: GroundingShape(clips="many"))
    with pytest.raises(RuntimeError, match="memory"):
        load_checkpoint(step, older, Mock(side_effect=RuntimeError("out of memory")))


def test_an_empty_split_says_so(grounding, objects, cobe):
    assert (
        "no val video" in GroundingJudge(grounding.step, grounding.shards, "val", grounding.checkpoint).lack
    )
    assert "no val box" in CobeJudge(*objects, "val", cobe.checkpoint).lack


def test_cobe_asks_an_older_checkpoint_for_the_reviewed_ones_tuples(objects, cobe):
    assert cobe.samples == {"frames": 4, "tuples": 1, "videos": 2}
    older = checkpoint(objects[0], "older", tuples=[["pan", "hot"]], answer=ELSEWHERE)
    alone = np.array([[2.0, 0], [0, 2]])
    assert cobe.score(cobe.checkpoint)(alone)["mAP"].tolist() == [100, 0]
    assert cobe.score(older)(alone)["mAP"].tolist() == [0, 100]


def test_cobe_scores_held_out_tuples_apart_and_gives_baselines_the_same_metrics(objects, cobe):
    assert list(scores_of(cobe.score(cobe.checkpoint), 2)) == ["mAP", "noun mAP"]
    card = {"tuples": TUPLES[1:], "held_out": TUPLES[:1], "answer": BOX}
    judge = CobeJudge(*objects, "test", checkpoint(objects[0], "zero-shot", **card))
    scores = scores_of(judge.score(judge.checkpoint), 2)
    assert list(scores) == ["mAP", "noun mAP", "held-out mAP"]  # no seen tuple has a true box
    assert scores["held-out mAP"] == scores["mAP"] > 0
    assert [list(scores_of(baseline, 2)) for baseline in judge.baselines().values()] == [list(scores)] * 3


def test_cobe_shows_its_tuples_and_its_best_and_worst_frames(objects, cobe):
    score = scores_of(cobe.score(cobe.checkpoint), 2)["mAP"]
    details = cobe.details(objects[0].store.root / "boxes")
    assert StandIn.calls == 4  # once for each frame
    [row], [kind] = details["tuples"], details["by_kind"]
    assert row == {"noun": "egg", "context": HOSTILE, "kind": kind["kind"], "boxes": 4, "AP": score}
    assert (kind["tuples"], kind["boxes"], kind["mAP"]) == (1, 4, score)
    assert [e["found"][0]["right"] for e in details["best"] + details["worst"]] == [True, True, False, False]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html.encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def hostile_report():
    made = {"time": HOSTILE, "libraries": {HOSTILE: HOSTILE}, "code": HOSTILE}
    named = {HOSTILE: HOSTILE}
    asset = {"version": HOSTILE, "code_version": 1, "settings": named, "models": named, "provenance": made}
    lineage = {
        "checkpoint": {"key": HOSTILE, "path": HOSTILE},
        "shards": {"version": HOSTILE, "path": HOSTILE, "index": HOSTILE, "samples": {"test": 4}},
        "videos": {"train": [HOSTILE, "not unicode \udcff.mp4"], "test": []},
        "assets": {HOSTILE: asset},
        "libraries": {HOSTILE: [HOSTILE]},
        "code": [HOSTILE],
        "seed": None,
    } | dict.fromkeys(["narration", "weights", "settings"], named)
    unscored = {key: {} for key in ("test", "intervals", "baselines", "samples")}
    told = {"truth": HOSTILE, "message": HOSTILE, "changes": [HOSTILE] * 12}
    return unscored | told | {"experiment": {"name": HOSTILE, "settings": named}, "lineage": lineage}


@pytest.mark.parametrize("videos", [1, 2])
@pytest.mark.parametrize("model", ["grounding", "cobe"])
def test_a_page_holds_its_pictures_and_keeps_hostile_text_as_text(model, videos, folder, request):
    judge = request.getfixturevalue(model)
    result, scorer = Project.open(folder).store.root / model, judge.score(judge.checkpoint)
    report = hostile_report() | judge.details(result)
    report |= {"test": scores_of(scorer, 2), "samples": judge.samples, "training": {HOSTILE: HOSTILE}}
    report["baselines"] = {name: scores_of(baseline, 2) for name, baseline in judge.baselines().items()}
    same = paired(scorer, scorer, 2)
    if videos == 1:
        same = {name: {"difference": 0.0, "low": None, "high": None} for name in same}
    else:
        report["intervals"] = intervals(scorer, 2)
    report["previous"] = {"checkpoint": HOSTILE, "test": report["test"], "paired": same}

    page = Page(render_page(model, report, result))
    assert "script" not in page.tags and page.tags.count("style") == 1
    assert not [name for name, _ in page.attributes if name.startswith(("on", "href", "style"))]
    sources = [value for name, value in page.attributes if name == "src"]
    assert sources
    for source in sources:
        Image.open(io.BytesIO(base64.b64decode(source.removeprefix("data:image/jpeg;base64,")))).verify()
    assert any(value.startswith("default-src 'none'") for name, value in page.attributes if name == "content")
    assert HOSTILE in page.text and f"{report['test'][judge.metric]:.2f}" in page.text
    assert ("One video gives no interval" in page.text) == (videos == 1)


def test_a_page_without_a_score_says_why(folder):
    report = hostile_report() | {"message": "Too little data.", "changes": []}
    report["previous"] = {"checkpoint": "abc", "message": "It read other features."}
    text = Page(render_page("cobe", report, Project.open(folder).store.root / "nothing")).text
    assert all(
        words in text for words in ("No score", "Too little data.", "It read other features.", "Lineage")
    )
    assert not any(words in text for words in ("Scores", "Training", "What went", "None"))


def test_a_centred_interval_holds_a_score_that_every_draw_overshoots():
    def scorer(weights):
        return {"mAP": 20.0 + (weights == 0).sum(1)}

    assert intervals(scorer, 20)["mAP"][0] > 20
    low, high = intervals(scorer, 20, centred=True)["mAP"]
    assert low < 20 < high
