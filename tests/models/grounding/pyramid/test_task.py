import copy

import numpy as np
import pytest
import torch

from showtell.models.checkpoints import pack
from showtell.models.devices import Compute
from showtell.models.grounding.grounder import GUESSES, ground_all
from showtell.models.grounding.loading import load_grounder
from showtell.models.grounding.metrics import score_moments
from showtell.models.grounding.paper.grounder import PaperGrounder
from showtell.models.grounding.pyramid.options import MOST_CROP_ROWS, PyramidOptions
from showtell.models.grounding.pyramid.task import PyramidTask
from showtell.models.grounding.timeline import Features, Query, Timeline
from showtell.models.options import GroundingShape, Pretrained, Schedule
from showtell.models.training import train

VERBS, CPU = ["chop", "stir", "pour", "taste"], Compute()


@pytest.fixture
def words(tmp_path):
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(VERBS, np.eye(4), strict=True))
    (tmp_path / "words.txt").write_text("".join(lines))
    return Pretrained(name=str(tmp_path / "words.txt"))


def make_task(words, queries, timelines, compute=CPU, **options):
    torch.manual_seed(0)
    return PyramidTask(
        PyramidOptions(width=16, heads=2, **options), words, queries, [], timelines.get, compute
    )


def noise(duration_s, rates=(1,)):
    times = [(np.arange(max(1, int(duration_s * rate))) + 0.5) / rate for rate in rates]
    rng = np.random.default_rng(0)
    return Timeline([Features(at, rng.normal(size=(len(at), 3))) for at in times], duration_s)


def cooking(videos):
    """Chopping happens twice in each video, and stirring lasts longer than a crop of 16 rows."""
    rng, timelines, queries = np.random.default_rng(0), {}, []
    for video in map(str, range(videos)):
        order = np.insert(rng.permutation([1, 2, 3]), [rng.integers(2), rng.integers(2, 4)], 0)
        lengths = rng.integers(3, 7, 5) + 16 * (order == 1)
        rows = np.eye(4)[order.repeat(lengths)] + rng.normal(0, 0.1, (lengths.sum(), 4))
        timelines[video] = Timeline([Features(np.arange(len(rows)) + 0.5, rows)], len(rows))
        spans = np.stack([lengths.cumsum() - lengths, lengths.cumsum()], 1)
        queries += [Query(video, f"Now {VERBS[i]}.", spans[order == i].tolist(), len(rows)) for i in range(4)]
    return queries, timelines


def test_it_learns_long_and_repeated_moments_and_its_checkpoint_gives_the_same_answers(words):
    queries, timelines = cooking(40)
    task, unseen = make_task(words, queries[:128], timelines, crop_rows=16, feature_dropout=0), queries[128:]
    train(task, Schedule(epochs=5, batch_size=4, learning_rate=1e-2), CPU)
    loaded = load_grounder(pack(task.grounder.network, task.grounder.card), CPU)
    guesses = ground_all(loaded, unseen, timelines.get)
    assert guesses == ground_all(task.grounder, unseen, timelines.get)
    scores = score_moments(guesses, [query.spans for query in unseen])
    assert scores["R1@0.5"] >= 90
    both = score_moments(guesses[::4] * 2, [[q.spans[i]] for i in (0, 1) for q in unseen[::4]])
    assert both["R5@0.5"] >= 90


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_odd_videos_and_queries_train_and_get_answers(words, precision):
    timelines = {name: noise(s, (1, 2.5)) for name, s in {"blink": 0.2, "brief": 9.3, "long": 1000}.items()}
    queries = [
        Query("blink", "chop", [[0, 0.2]], 0.2),
        Query("brief", "?", [[4.01, 4.02]], 9.3),
        Query("brief", "stir " * 300, [[0, 1], [9.29, 9.3]], 9.3),
        Query("long", "pour", [[0, 1000]], 1000),
    ]
    compute = Compute("cpu", precision)
    task = make_task(words, queries, timelines, compute, vtc_weight=0.5)
    assert task.batch([3], np.random.default_rng(0)).rows.shape == (1, MOST_CROP_ROWS, 6)
    history = train(task, Schedule(epochs=1, batch_size=1), compute)
    assert all(terms.keys() == {"focal", "diou", "match", "vtc"} for terms in history.losses.values())
    for query, spans in zip(queries, ground_all(task.grounder, queries, timelines.get), strict=True):
        assert 1 <= len(spans) <= GUESSES and spans == sorted(spans, key=lambda span: -span[2])
        assert all(0 <= start < end <= query.duration_s and 0 <= score <= 1 for start, end, score in spans)


def test_a_crop_holds_its_anchor_whole_and_prefers_queries_that_it_shows(words):
    spans = [[500, 540], [10, 12], [538, 540], [900, 905]]
    task = make_task(
        words, [Query("a", "chop", [s], 1000) for s in spans], {"a": noise(1000)}, crop_queries=3
    )
    for seed in range(10):
        batch = task.batch([0], np.random.default_rng(seed))
        assert batch.queries[:2].tolist() == [0, 2] and batch.spans.diff().flatten().tolist() == [40, 2, 0]
        start = int(batch.spans[0, 0, 0])
        assert batch.rows[0, start].tolist() == task.timeline("a").means(np.array([500.0, 501]))[0].tolist()


def test_three_hours_are_searched_and_other_sentences_change_nothing(words):
    grounder = make_task(words, *cooking(2)).grounder
    rows = np.random.default_rng(0).normal(size=(10_800, 4))
    timeline = Timeline([Features(np.arange(10_800) + 0.5, rows)], 10_800)
    [_, together], [alone] = (
        grounder.ground(timeline, ["stir " * 50, "chop"]),
        grounder.ground(timeline, ["chop"]),
    )
    assert together == alone and len(alone) == GUESSES


def test_the_average_follows_its_formula(words):
    learner = make_task(words, *cooking(2), average_decay=0.15).model
    learner.live.match_bias.data.fill_(1)
    learner.average.match_bias.data.fill_(0)
    learner.update_average()
    learner.update_average()
    assert learner.average.match_bias.item() == pytest.approx(1 - 0.1 * 0.15)


def test_the_models_tensors_and_the_random_state_are_all_that_a_resumed_run_needs(words):
    def steps(task, numbers):
        for number in numbers:
            task.model.zero_grad()
            sum(task.losses(task.batch([number, 7], np.random.default_rng(number))).values()).backward()
            torch.optim.SGD(task.model.parameters(), 0.1).step()

    unbroken, resumed = (make_task(words, *cooking(2), vtc_weight=1) for _ in range(2))
    unbroken.model.train()
    resumed.model.train()
    steps(unbroken, [0, 1])
    resumed.model.load_state_dict(copy.deepcopy(unbroken.model.state_dict()))
    for buffer, saved in zip(resumed.model.buffers(), unbroken.model.buffers(), strict=True):
        buffer.copy_(saved)
    for task in (unbroken, resumed):
        torch.manual_seed(1)
        steps(task, [2, 3])
    torch.testing.assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), atol=0, rtol=0)


def test_a_checkpoint_that_names_no_model_is_the_papers(words):
    shape = GroundingShape(clips=4, width=8).model_dump()
    card = {"shape": shape, "text_model": words.model_dump(), "video_width": 3, "word_classes": 5}
    assert isinstance(load_grounder(pack(PaperGrounder(card, CPU).network, card), CPU), PaperGrounder)
