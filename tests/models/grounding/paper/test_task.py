import copy

import numpy as np
import pytest
import torch

from showtell.models.checkpoints import pack
from showtell.models.devices import Compute
from showtell.models.grounding.grounder import ground_all
from showtell.models.grounding.loading import load_grounder
from showtell.models.grounding.metrics import fixed_guesses, score_moments
from showtell.models.grounding.paper import task as task_module
from showtell.models.grounding.paper.task import PaperTask
from showtell.models.grounding.timeline import Features, Query, Timeline
from showtell.models.options import GroundingShape, Pretrained, Schedule
from showtell.models.training import train

VERBS = ["chop", "stir", "pour", "taste"]


def test_tokens_average_each_kind_on_one_clock():
    frames = Features(np.arange(4.0), np.eye(4) * 7)
    clips = Features(np.array([1.0, 3.0]), np.eye(2))
    tokens = Timeline([frames, clips], 4).tokens(2, 0, 4)  # over 0-1, 1-3 and 3-4 s
    expected = [[0.5, 0.5, 0, 0, 1, 0], [0, 0.25, 0.5, 0.25, 0.5, 0.5], [0, 0, 0, 1, 0, 1]]
    np.testing.assert_allclose(tokens, expected, atol=1e-6)


def test_recall_counts_a_hit_only_above_the_threshold():
    guesses = [[[0, 5]], [[20, 30], [0, 9]], []]
    scores = score_moments(guesses, [[[0, 10]]] * 3)
    assert (scores["R1@0.3"], scores["R1@0.5"], scores["R5@0.7"], scores["mIoU"]) == (33.33, 0, 33.33, 16.67)


def test_the_fixed_guess_is_the_commonest_place_and_then_the_next():
    assert fixed_guesses([[0.6, 0.8]] * 3 + [[0.1, 0.2]] * 2)[:2] == [[0.6, 0.8], [0.1, 0.2]]


@pytest.mark.parametrize(("precision", "epochs", "least"), [("float32", 45, 90), ("bfloat16", 1, 0)])
def test_it_learns_to_find_actions_in_unseen_videos(tmp_path, precision, epochs, least):
    rng, timelines, queries = np.random.default_rng(0), {}, []
    for video in map(str, range(40)):
        order, lengths = rng.permutation(4), rng.integers(3, 8, 4)
        rows = np.eye(4)[order.repeat(lengths)] + rng.normal(0, 0.1, (lengths.sum(), 4))
        timelines[video] = Timeline([Features(np.arange(len(rows)) + 0.5, rows)], len(rows))
        spans = zip(order, lengths.cumsum() - lengths, lengths.cumsum(), strict=True)
        queries += [
            Query(video, f"And now we just {VERBS[verb]} it.", [[a, b]], len(rows)) for verb, a, b in spans
        ]
    vectors = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(VERBS, np.eye(4) * 4, strict=True))
    (tmp_path / "words.txt").write_text("".join(vectors))

    torch.manual_seed(0)
    shape, compute = GroundingShape(clips=12, width=32, blocks=1), Compute("cpu", precision)
    words, unseen = Pretrained(name=str(tmp_path / "words.txt")), queries[128:]
    task = PaperTask("paper", shape, words, 0.5, queries[:128], [], timelines.get, compute)
    train(task, Schedule(epochs=epochs, batch_size=16, learning_rate=5e-3), compute)
    guesses = ground_all(load_grounder(pack(task.model, task.grounder.card), compute), unseen, timelines.get)
    assert guesses == ground_all(task.grounder, unseen, timelines.get)
    assert score_moments(guesses, [query.spans for query in unseen])["R1@0.5"] >= least


def tiny_task(tmp_path, variant):
    """Without crops."""
    (tmp_path / "words.txt").write_text("chop 1 0\nstir 0 1\n")
    rows = np.random.default_rng(0).normal(size=(3, 10, 4))
    timelines = {str(n): Timeline([Features(np.arange(10) + 0.5, rows[n])], 10) for n in range(3)}
    asked = zip("201", ["Chop!", "?", "stir it " * 50], [[0, 10], [4, 4.01], [2, 7]], strict=True)
    queries = [Query(video, sentence, [span], 10) for video, sentence, span in asked]
    torch.manual_seed(0)
    shape = GroundingShape(clips=4, width=8, blocks=1, position_period=70)
    words = Pretrained(name=str(tmp_path / "words.txt"))
    return PaperTask(variant, shape, words, 1, queries, queries, timelines.get, Compute())


def test_a_checkpoint_brings_back_its_variant(tmp_path, variant):
    task = tiny_task(tmp_path, variant)
    train(task, Schedule(epochs=1), Compute())
    # The first release's cards had neither a model nor the later settings.
    card = copy.deepcopy(task.grounder.card)
    if variant == "paper":
        del card["model"], card["shape"]["position_period"], card["shape"]["feature_noise"]
    loaded = load_grounder(pack(task.model, card), Compute())
    assert ground_all(loaded, task.val, task.timeline) == ground_all(task.grounder, task.val, task.timeline)


def test_videos_kept_on_the_device_give_the_losses_of_videos_read_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(task_module, "VIDEOS_FOR_STATISTICS", 2)
    found = {}
    for room in (1e9, 0):
        monkeypatch.setattr(task_module, "RESIDENT_BYTES", room)
        task = tiny_task(tmp_path, "paper")
        found[task.resident is None] = task.losses(task.batch([2, 0, 1], np.random.default_rng(0)))
    assert found[True] == found[False]
