"""What a CPU can show of the CUDA graph, and the graph itself where there is a GPU."""

import copy
from contextlib import nullcontext

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from showtell.models.devices import Compute
from showtell.models.grounding.paper import network as network_module
from showtell.models.grounding.paper.graphs import GraphedLosses, pad_words
from showtell.models.grounding.paper.network import Examples


class NothingFromTheHost(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
        assert all(tensor.is_meta for tensor in tensors), operation
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("variant", ["paper", "acb_msat"])  # between them, every part
def test_a_step_needs_no_value_on_the_host(variant, small, examples, monkeypatch):
    """Meta tensors have no values: reading one, or a shape that depends on one, is an error."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which knows no meta device
    network = small(variant, dropout=0.1, feature_noise=1).to("meta")
    batch = Examples(*(tensor.to("meta") for tensor in examples(3, 7)))
    with NothingFromTheHost():
        sum(network.losses(*batch, fixed_shapes=True).values()).backward()
    with pytest.raises(NotImplementedError):
        network.losses(*batch)


def record_on_cpu(function, given):
    """Like a CUDA graph: a trial step, and then one list of operations that is replayed with no Python."""
    function(*given)
    return make_fx(lambda examples, weights: function(examples, weights), pre_dispatch=True)(*given)


def refuse(function, given):
    function(*given)
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.filterwarnings("ignore:Training goes on without")
@pytest.mark.parametrize(
    ("device", "recorder"),
    [
        ("cpu", record_on_cpu),
        ("cpu", refuse),
        pytest.param("cuda", None, marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
    ],
)
def test_replays_train_as_plain_steps_do(device, recorder, small, examples, monkeypatch):
    if recorder:
        monkeypatch.setattr(torch.cuda, "make_graphed_callables", recorder)
    # Every second word, since random draws would depend on the padding.
    monkeypatch.setattr(
        network_module, "choose_masked", lambda present: present & (present.cumsum(1) % 2 == 0)
    )
    plain = small().to(device)
    replayed = copy.deepcopy(plain)
    graphed = GraphedLosses(replayed, Compute(device))
    for lengths in [(3, 7, 1), (12, 2, 2), (20, 4, 4), (5, 5, 5)]:
        batch, found = Examples(*(tensor.to(device) for tensor in examples(*lengths))), []
        for network, losses_of in ((plain, plain.losses), (replayed, graphed)):
            losses = losses_of(*batch)
            network.zero_grad()
            sum(losses.values()).backward()
            torch.optim.SGD(network.parameters(), 1e-3).step()
            gradients = [p.grad for p in network.parameters() if p.requires_grad]
            found.append((losses, gradients, list(network.parameters()), list(network.buffers())))
        torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)
    assert len(graphed.graphs) == 2
    assert (graphed.run in graphed.graphs.values()) == (recorder is refuse)


def test_queries_are_padded_to_a_few_lengths(examples):
    assert [pad_words(examples(n)).words.shape[1] for n in (1, 16, 17, 200)] == [16, 16, 32, 256]
