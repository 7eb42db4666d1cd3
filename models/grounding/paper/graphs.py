"""The losses and their gradients as CUDA graphs.

At batch 6 a step is many small kernels, and launching them one by one takes longer than running them.
A graph launches them all at once, but replays one set of shapes on the same memory.
"""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.devices import Compute
from showtell.models.grounding.paper.network import Examples, GroundingNetwork

FEWEST_WORDS = 16


def pad_words(examples: Examples) -> Examples:
    """To a power of two, so that a few graphs serve queries of any length."""
    length = examples.present.shape[1]
    spare = max(FEWEST_WORDS, 1 << (length - 1).bit_length()) - length
    return examples._replace(
        words=functional.pad(examples.words, (0, 0, 0, spare)),
        present=functional.pad(examples.present, (0, spare)),
        word_ids=functional.pad(examples.word_ids, (0, spare)),
    )


class FixedShapeLosses(nn.Module):
    """`functional_call` can only call `forward`."""

    def __init__(self, network: GroundingNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, examples: Examples) -> dict[str, Tensor]:
        return self.network.losses(*examples, fixed_shapes=True)


Graph = Callable[[Examples, dict[str, Tensor]], dict[str, Tensor]]  # takes the trained weights, by name


class GraphedLosses:
    """Stands in for `network.losses`. Holds no training state, so a resumed run just records again."""

    def __init__(self, network: GroundingNetwork, compute: Compute) -> None:
        self.module, self.compute = FixedShapeLosses(network), compute
        self.weights: dict[str, Tensor] = {
            name: weight for name, weight in self.module.named_parameters() if weight.requires_grad
        }
        self.graphs: dict[torch.Size, Graph] = {}

    def __call__(self, *parts: Tensor) -> dict[str, Tensor]:
        examples = pad_words(Examples(*parts))
        # The loop's autocast would cache the cast weights, which a graph must cast anew at each replay.
        with torch.autocast(examples.video.device.type, enabled=False):
            if examples.present.shape not in self.graphs:
                self.graphs[examples.present.shape] = self.record(examples)
            return self.graphs[examples.present.shape](examples, self.weights)

    def run(self, examples: Examples, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        halved = self.compute.precision == "bfloat16"
        with torch.autocast(examples.video.device.type, torch.bfloat16, halved, cache_enabled=False):
            return torch.func.functional_call(self.module, weights, (examples,))

    def record(self, examples: Examples) -> Graph:
        """Recording takes some trial steps, whose marks on the queues and the momentum model are undone."""
        state = [*self.module.buffers(), *(p for p in self.module.parameters() if not p.requires_grad)]
        before = [tensor.clone() for tensor in state]
        # The graph reads these: its own copy of a batch, and the weights' memory under new leaves. The
        # parameters themselves are tied to the default stream by the last step, which recording forbids.
        given = Examples(*(tensor.clone() for tensor in examples))
        leaves = {name: weight.detach().requires_grad_() for name, weight in self.weights.items()}
        device = examples.video.device
        gpus = [device] if device.type == "cuda" else []
        try:
            with torch.random.fork_rng(gpus), torch.cuda.device(device if gpus else -1):
                return torch.cuda.make_graphed_callables(self.run, (given, leaves))  # type: ignore
        except RuntimeError as error:
            warnings.warn(f"Training goes on without a CUDA graph, and slower: {error}", stacklevel=1)
            return self.run
        finally:
            for tensor, saved in zip(state, before, strict=True):
                tensor.copy_(saved)
