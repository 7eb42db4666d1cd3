import os
from functools import partial

import pytest
import torch
from torch.nn import functional

from showtell.models.c3d import C3D, ClipEncoder, read_published
from showtell.models.checkpoints import pack
from showtell.models.devices import Compute
from showtell.models.options import C3DShape

CHANNELS = {"1a": 1, "2a": 2, "3a": 4, "3b": 4, "4a": 8, "4b": 8, "5a": 8, "5b": 8}


def save_mmaction2(path, width=2):
    """A narrow network in the published file's layout."""
    torch.manual_seed(0)
    state, inputs = {}, 3
    for name, multiple in CHANNELS.items():
        state[f"conv{name}.conv.weight"] = (
            torch.randn(width * multiple, inputs, 3, 3, 3) / (inputs * 14) ** 0.5
        )
        state[f"conv{name}.conv.bias"], inputs = torch.randn(width * multiple), width * multiple
    for name, inputs in (("fc6", 128 * width), ("fc7", 64 * width)):
        state |= {
            f"{name}.weight": torch.randn(64 * width, inputs) / 16,
            f"{name}.bias": torch.randn(64 * width),
        }
    torch.save(state, path)
    return state


def by_the_book(state, clips, mean):
    x = (clips.float() - torch.tensor(mean)).permute(0, 4, 1, 2, 3).contiguous()
    for name in CHANNELS:
        x = functional.conv3d(
            x, state[f"conv{name}.conv.weight"], state[f"conv{name}.conv.bias"], padding=1
        ).relu()
        if name not in ("3a", "4a", "5a"):
            x = functional.max_pool3d(
                x, (1, 2, 2) if name == "1a" else 2, padding=(0, 1, 1) if name == "5b" else 0
            )
    return functional.linear(x.reshape(len(x), -1), state["fc6.weight"], state["fc6.bias"]).relu()


@pytest.mark.parametrize("layout", ["sports1m", "fine-tuned", "c3d.pickle"])
def test_published_layouts_give_fc6(tmp_path, layout):
    path, mean = tmp_path / "weights.pth", (104, 117, 128)
    state = save_mmaction2(path)
    if layout == "fine-tuned":
        torch.save(
            {"state_dict": {f"backbone.{key}": value for key, value in state.items()}, "meta": {}}, path
        )
    if layout == "c3d.pickle":
        names = {key: key.replace(".conv.", ".").replace("1a", "1").replace("2a", "2") for key in state}
        torch.save({names[key]: value for key, value in state.items()}, path)
        mean = (0, 0, 0)
    clips = torch.randint(0, 256, (2, 16, 112, 112, 3), dtype=torch.uint8)
    published = read_published(path)
    reloaded = C3D.load(pack(published, {"shape": published.shape.model_dump()}))
    torch.testing.assert_close(reloaded(clips), by_the_book(state, clips, mean), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("precision, least_cosine", [("float32", 0.999999), ("bfloat16", 0.999)])
def test_the_encoder_gives_fc6(tmp_path, monkeypatch, precision, least_cosine):
    state = save_mmaction2(tmp_path / "weights.pth", width=4)
    monkeypatch.setattr("showtell.models.c3d.WINOGRAD_LEAST_CHANNELS", 4)
    clips = torch.randint(0, 256, (2, 16, 112, 112, 3), dtype=torch.uint8)
    encoder = ClipEncoder(read_published(tmp_path / "weights.pth"), Compute("cpu", precision))
    found, expected = (
        torch.tensor(encoder.encode(list(clips.numpy()))),
        by_the_book(state, clips, (104, 117, 128)),
    )
    assert torch.cosine_similarity(found, expected).min() > least_cosine
    assert found.norm().item() == pytest.approx(expected.norm().item(), rel=0.01)


def test_a_long_run_is_compiled_as_one_graph_for_any_batch(monkeypatch):
    graphs = []
    backend = lambda graph, inputs: graphs.append(graph) or graph  # noqa: E731
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    encoder = ClipEncoder(C3D(C3DShape(width=2, side=32)), Compute("cpu", "bfloat16"), compile_after=5)
    clips = list(torch.randint(0, 256, (5, 16, 32, 32, 3), dtype=torch.uint8).numpy())
    expected = encoder.encode(clips)
    assert not graphs
    for size in (5, 4, 3, 2):
        assert encoder.encode(clips[:size]) == pytest.approx(expected[:size], abs=0.02)
    assert len(graphs) == 2


def test_training_in_bfloat16_gets_the_gradients_of_float32():
    torch.manual_seed(0)
    c3d, gradients = C3D(C3DShape(width=4, side=32)), []
    clips = torch.randint(0, 256, (4, 16, 32, 32, 3), dtype=torch.uint8)
    for precision in ("float32", "bfloat16"):
        with Compute("cpu", precision).autocast():
            loss = c3d(clips).sum()
        gradients.append(torch.autograd.grad(loss, [conv.weight for conv in c3d.convs.values()]))
    for exact, rounded in zip(*gradients, strict=True):
        assert (rounded - exact).norm() < 0.4 * exact.norm()


def test_the_full_network_has_the_published_sizes():
    with torch.device("meta"):
        c3d = C3D(C3DShape())
    assert c3d.fc6.weight.shape == (4096, 8192)
    assert sum(parameter.numel() for parameter in c3d.parameters()) == 61_214_464


def test_folding_the_norms_changes_no_feature():
    c3d = C3D(C3DShape(width=2, side=32, still_fade=0.5), batch_norm=True)
    clips = torch.randint(0, 256, (4, 16, 32, 32, 3), dtype=torch.uint8)
    for _ in range(30):
        c3d(clips)
    before = c3d.eval()(clips)
    c3d.fold_norms()
    after = C3D.load(pack(c3d, {"shape": c3d.shape.model_dump()}))(clips)
    assert before.max() > 0.1
    torch.testing.assert_close(after, before, rtol=1e-2, atol=1e-2)


def test_loading_runs_no_code_from_the_file(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"fc6.weight": MakesAFolder()}, tmp_path / "weights.pth")
    with pytest.raises(ValueError, match="plain tensors"):
        read_published(tmp_path / "weights.pth")
    assert not (tmp_path / "ran").exists()
