import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest
import torch

from showtell.models.batching import Batcher, start_lanes
from showtell.models.devices import Compute

GPU = Compute("cuda")  # the networks here never touch it


@pytest.fixture
def cores(request):
    before = torch.get_num_threads()
    torch.set_num_threads(getattr(request, "param", 3))
    yield torch.get_num_threads()
    torch.set_num_threads(before)


def test_a_cpu_never_mixes_videos_and_keeps_their_order(cores):
    batcher = Batcher(lambda batch: [tuple(batch)] * len(batch), Compute(), 2, 8)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda video: list(batcher.map(video)), ["abc", "", "defg"]))
    assert [["".join(batch) for _, batch in video] for video in found] == [
        ["ab", "ab", "c"],
        [],
        ["de", "de", "fg", "fg"],
    ]


def test_a_result_that_is_kept_holds_none_of_a_lanes_memory():
    made = np.arange(6).reshape(2, 3)
    kept = [row for _, row in Batcher(lambda batch: made, Compute(), 2, 8).map("ab")]
    assert np.array_equal(kept, made) and not any(np.shares_memory(row, made) for row in kept)


@pytest.mark.parametrize("cores, lanes, width", [(3, 3, 1), (16, 8, 2)], indirect=["cores"])
def test_one_video_keeps_every_core_busy_and_later_work_gets_them_back(cores, lanes, width):
    together = threading.Barrier(lanes, timeout=30)

    def network(batch):
        together.wait()
        return [torch.get_num_threads()]

    with ThreadPoolExecutor(1) as loader:
        batcher = loader.submit(Batcher, network, Compute(), 1, 8).result()
    assert [threads for _, threads in batcher.map(range(lanes))] == [width] * lanes
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == cores


def test_a_gpu_batch_spans_videos_but_not_shapes():
    batches, all_waiting = [], threading.Event()

    def network(batch):
        all_waiting.wait(30)
        batches.append(batch)
        return [item.upper() for item in batch]

    batcher = Batcher(network, GPU, 1, 3, shape=len)
    groups = [batcher.submit([item]) for item in ["first", "a", "bb", "c", "dd", "e", "f"]]
    all_waiting.set()
    assert [group.results.result() for group in groups[1:]] == [["A"], ["BB"], ["C"], ["DD"], ["E"], ["F"]]
    assert batches == [["first"], ["a", "c", "e"], ["bb", "dd"], ["f"]]


def network_with_room_for(most, sizes, kind=torch.OutOfMemoryError, words="CUDA out of memory."):
    def network(batch):
        sizes.append(len(batch))
        if len(batch) > most:
            raise kind(words)
        return [-item for item in batch]

    return network


def test_out_of_memory_lowers_the_batch_for_good_and_loses_nothing(caplog):
    sizes = []
    batcher = Batcher(network_with_room_for(3, sizes), GPU, 8, 8)
    assert list(batcher.map(range(16))) == [(n, -n) for n in range(16)]
    assert sizes == [8, 4] + [2] * 8 and "batches of 2" in caplog.text


@pytest.mark.parametrize("words", ["CUDA error: out of memory", "CUDA error: CUBLAS_STATUS_ALLOC_FAILED"])
def test_so_does_a_library_that_finds_no_memory_but_no_other_error(words):
    batcher = Batcher(network_with_room_for(2, [], RuntimeError, words), GPU, 4, 4)
    assert dict(batcher.map(range(4))) == {n: -n for n in range(4)}
    with pytest.raises(RuntimeError, match="illegal"):
        list(Batcher(network_with_room_for(2, [], RuntimeError, "illegal access"), GPU, 4, 4).map(range(4)))


def test_no_lane_is_left_waiting_for_one_that_could_not_start(monkeypatch):
    started, start = [], threading.Thread.start

    def start_only_one(thread):
        if started:
            raise RuntimeError("can't start new thread")
        thread.daemon = True
        started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_only_one)
    with pytest.raises(RuntimeError, match="new thread"):
        start_lanes(2, 1)
    gc.collect()
    started[0].join(10)
    assert not started[0].is_alive()


def test_out_of_memory_on_one_item_is_raised():
    with pytest.raises(torch.OutOfMemoryError):
        list(Batcher(network_with_room_for(0, []), GPU, 4, 8).map(range(4)))


def test_reading_stays_only_a_little_ahead(cores):
    numbers = count()
    assert len(list(islice(Batcher(list, Compute(), 1, 8).map(numbers), 100))) == 100
    assert next(numbers) <= 100 + 2 * cores


def test_a_video_that_breaks_off_leaves_the_others_alone(cores):
    def broken():
        yield from range(20)
        raise EOFError

    batcher = Batcher(list, Compute(), 1, 8)
    with pytest.raises(EOFError):
        list(batcher.map(broken()))
    assert list(batcher.map("ab")) == [("a", "a"), ("b", "b")] and not batcher.waiting
