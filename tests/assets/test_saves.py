"""Training that is stopped and resumed, against training that is not."""

import math
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import fsspec
import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from showtell.assets import saves
from showtell.assets.errors import ShowtellError
from showtell.assets.saves import STATE, StoredSaves
from showtell.assets.store.folder import MARKER, Folder
from showtell.models import training
from showtell.models.checkpoints import pack
from showtell.models.detectors.trained import DetectorTask, TrainedDetector
from showtell.models.devices import Compute
from showtell.models.grounding.paper.network import GroundingNetwork
from showtell.models.options import GroundingShape, Schedule
from showtell.models.training import train
from tests.assets.test_fitting import stored
from tests.footage import write_video
from tests.models.detectors.test_detectors import SHAPE, backbone, coloured_boxes
from tests.projects import record, run

SCHEDULE = Schedule(epochs=3, batch_size=4, learning_rate=0.01, warmup_steps=3, validations=3)


class Killed(BaseException):
    pass


class Toy:
    """Has each kind of state: dropout, batch norm, a channels-last weight and a queue that grows."""

    def __init__(self, device="cpu"):
        self.model = nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3), nn.Dropout(), nn.Flatten())
        self.model.to(memory_format=torch.channels_last)
        self.model.register_buffer("queue", torch.zeros(1), persistent=False)
        self.model.unused = nn.Parameter(torch.ones(1))  # has no gradient, and so no state in the optimiser
        self.device = device

    def __len__(self):
        return 16

    def batch(self, indexes, rng):
        return torch.tensor(
            rng.normal(np.reshape(indexes, (-1, 1, 1, 1)), 1, (len(indexes), 2, 3, 3))
        ).float()

    def losses(self, batch):
        found = self.model(batch.to(self.device))
        loss = (found - 1 - self.model.queue.mean()).square().mean()
        self.model.queue = torch.cat([self.model.queue, found.detach()[0, :1]])
        return {"square": loss, "size": found.abs().mean() / 10}

    def validate(self):
        return None


class PeaksEarly(Toy):
    def validate(self):
        return -len(self.model.queue)


class PaperNetwork(Toy):
    def __init__(self):
        shape = GroundingShape(clips=6, width=8, blocks=1, queue_size=10)
        self.model = GroundingNetwork("paper", shape, 3, 3, 5)

    def batch(self, indexes, rng):
        video, words = (torch.tensor(rng.normal(size=(4, length, 3))).float() for length in (7, 5))
        word_ids, spans = torch.tensor(rng.integers(1, 5, (4, 5))), torch.tensor([[1.0, 4.0]] * 4)
        return video, words, word_ids > 0, word_ids, spans, torch.tensor(indexes)

    def losses(self, batch):
        return self.model.losses(*batch)


def detector_task(engine):
    pytest.importorskip(engine, reason="detectron2 comes from conda-forge only")
    shape = SHAPE | {"levels": [2], "frozen_levels": 1}
    card = {"engine": engine, "architecture": "resnet18", "shape": shape, "labels": ["red", "blue"]}
    detector, samples = TrainedDetector(card, Compute()), coloured_boxes(5)
    detector.resnet.load_imagenet(backbone())
    return DetectorTask(detector, samples[:4], samples[4:])


@pytest.fixture(autouse=True)
def save_after_each_step(monkeypatch):
    monkeypatch.setattr(saves, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(saves, "MAX_SAVING_SHARE", math.inf)


@pytest.fixture
def attempt(tmp_path):
    """Trains a new task. `during` says what happens in which of its steps."""

    def attempt(build=Toy, schedule=SCHEDULE, during=None, saving=True, identity="same", device="cpu"):
        torch.manual_seed(0)
        task, attempt.said, attempt.steps = build(), [], 0
        losses = task.losses

        def eventful(batch):
            attempt.steps += 1
            (during or {}).get(attempt.steps, lambda: None)()
            return losses(batch)

        task.losses = eventful
        kept = StoredSaves(Folder(fsspec.filesystem("file"), str(tmp_path)), identity, attempt.said.append)
        history = train(task, schedule, Compute(device), saves=kept if saving else None)
        return pack(task.model, {}), history

    return attempt


def kill():
    raise Killed


def killed_after(steps, attempt, *arguments, **options):
    with pytest.raises(Killed):
        attempt(*arguments, during={steps + 1: kill}, **options)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("build", [Toy, PeaksEarly, PaperNetwork])
def test_a_training_killed_at_every_step_ends_as_an_unbroken_one(attempt, build, optimizer, monkeypatch):
    monkeypatch.setattr("showtell.models.training.LOSS_POINTS", 4)  # so that a point spans several saves
    schedule = SCHEDULE.model_copy(update={"optimizer": optimizer})
    for _ in range(11):
        killed_after(1, attempt, build, schedule)
    resumed = attempt(build, schedule)
    assert (attempt.said, attempt.steps) == (["resumed from step 11"], 1)
    assert resumed == attempt(build, schedule, saving=False)
    assert resumed == attempt(build, schedule) and attempt.steps == 0  # killed after the last step


@pytest.mark.parametrize("engine", ["torchvision", "detectron2"])
def test_each_detector_resumes_exactly(attempt, engine):
    given = (lambda: detector_task(engine), Schedule(epochs=2, batch_size=2, validations=1))
    killed_after(1, attempt, *given)
    assert attempt(*given) == attempt(*given, saving=False)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_gpus_random_state_is_restored(attempt, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    killed_after(5, attempt, lambda: Toy("cuda"), device="cuda")
    resumed = attempt(lambda: Toy("cuda"), device="cuda")
    assert resumed == attempt(lambda: Toy("cuda"), device="cuda", saving=False)


DAMAGE = {
    "a flipped bit": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "cut short": lambda data: data[: len(data) // 2],
    "other content": lambda data: b"[]",
    "gone": None,
}


@pytest.mark.parametrize("name", [STATE, MARKER])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_save_gives_way_to_the_one_before(attempt, tmp_path, name, damage):
    killed_after(5, attempt)
    newest = tmp_path / "a" / name
    newest.write_bytes(DAMAGE[damage](newest.read_bytes())) if DAMAGE[damage] else newest.unlink()
    resumed = attempt()
    assert attempt.said[-1] == "resumed from step 4"
    assert resumed == attempt(saving=False)


@pytest.mark.parametrize("steps", [4, 5])
def test_saves_that_fail_again_and_again_spare_the_last_whole_one(attempt, monkeypatch, steps):
    def full_disk(folder, name, data):
        write(folder, name, data[:100])
        raise OSError("No space left on device")

    killed_after(steps, attempt)
    write = Folder.write
    monkeypatch.setattr(Folder, "write", full_disk)
    for _ in range(3):
        with pytest.raises(OSError):
            attempt()
        assert attempt.said == [f"resumed from step {steps}"]


@pytest.mark.parametrize(("identity", "shift"), [("other", 0), ("same", 1), ("same", -1)])
def test_a_save_of_other_data_or_another_format_is_not_used(attempt, monkeypatch, identity, shift):
    killed_after(5, attempt)
    monkeypatch.setattr(saves, "SAVE_FORMAT", saves.SAVE_FORMAT + shift)
    attempt(identity=identity)
    assert attempt.steps == 12 and "passed over" in attempt.said[0]


def test_a_slow_save_is_made_less_often(tmp_path, monkeypatch):
    class SlowToPack:
        step = 1

        def pack(self):
            clock[0] += 6
            return b""

    clock = [0]
    monkeypatch.undo()
    monkeypatch.setattr(saves.time, "monotonic", lambda: clock[0])
    kept = StoredSaves(Folder(fsspec.filesystem("file"), str(tmp_path)), "", print)
    saved_at = []
    while clock[0] < 500:
        clock[0] += 1
        if kept.is_due():
            saved_at.append(clock[0])
            kept.add(SlowToPack())
    assert saved_at == [60, 266, 472]


@pytest.mark.parametrize(("number", "times", "step"), [("SIGINT", 1, 5), ("SIGTERM", 2, 5), ("SIGINT", 2, 0)])
def test_a_stop_waits_for_the_step_and_a_save_unless_ctrl_c_is_repeated(
    attempt, monkeypatch, number, times, step
):
    monkeypatch.setattr(saves, "SAVE_EVERY_S", math.inf)
    number = signal.Signals[number]
    usual = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            attempt(during={5: lambda: [signal.raise_signal(number) for _ in range(times)]})
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, usual)
    resumed = attempt()
    assert attempt.steps == 12 - step
    assert resumed == attempt(saving=False)


def test_training_runs_outside_the_main_thread(attempt):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(attempt).result() == attempt(saving=False)


def stop_after_one_step(project, asset, settings):
    """By asking torch for more memory than any machine has."""

    def learn_once(state, *arguments):
        if state.step:
            torch.empty(2**60, dtype=torch.uint8)
        learn(state, *arguments)

    learn = training.learn
    with (
        pytest.MonkeyPatch.context() as patch,
        pytest.raises(ShowtellError, match=r"out of memory.*batch_size"),
    ):
        patch.setattr(training, "learn", learn_once)
        run(project, asset, settings=settings | {"device": "cpu"})


@pytest.fixture
def labelled(project):
    """Settings that train a tiny C3D on one video."""
    write_video(project / "labelled/x.mp4", seed=7)
    (project / "clips.csv").write_text("video,start,end,sentence\nx,0,3,stir\n")
    settings = {"weights": "train", "clips": "clips.csv", "videos": "labelled", "width": 1, "side": 32}
    return {f"c3d.{name}": value for name, value in (settings | {"training.max_steps": 3}).items()}


def assert_resumes_exactly(project, asset, settings, tmp_path):
    unbroken = shutil.copytree(project, tmp_path / "unbroken")
    run(unbroken, asset, settings=settings | {"device": "cpu"})
    stop_after_one_step(project, asset, settings)
    said = []
    run(project, asset, log=said.append)
    assert "resumed from step 1" in said and record(project, asset).metadata["resumed from step"] == 1
    for name in ("model.safetensors", "history.json"):
        assert stored(project, asset, name) == stored(unbroken, asset, name)


def test_c3d_resumes_exactly(project, labelled, tmp_path):
    assert_resumes_exactly(project, "c3d_weights", labelled, tmp_path)


def test_cobe_resumes_exactly(demo, tmp_path):
    settings = {"cobe.training.max_steps": 2, "cobe.training.validations": 1}
    assert_resumes_exactly(demo, "cobe_checkpoint", settings, tmp_path)


def test_c3d_starts_again_when_a_video_has_changed_under_its_key(project, labelled):
    stop_after_one_step(project, "c3d_weights", labelled)
    write_video(project / "labelled/x.mp4", seed=8)
    run(project, "c3d_weights")
    assert "resumed from step" not in record(project, "c3d_weights").metadata


@pytest.mark.parametrize(("changed", "step"), [(False, 1), (True, None)])
def test_the_detector_resumes_unless_a_picture_has_changed_under_its_key(demo, changed, step):
    stop_after_one_step(demo, "epic_detector", {"epic.training.max_steps": 2})
    if changed:
        picture = min((demo / "labelled/images").rglob("*.jpg"))
        Image.open(picture).convert("L").save(picture)
    run(demo, "epic_detector")
    assert record(demo, "epic_detector").metadata.get("resumed from step") == step
