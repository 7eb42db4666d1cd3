"""All that a training has reached between two steps, and its form as bytes."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from showtell.models.checkpoints import pack_tensors, unpack

SAVE_FORMAT = 1  # raise it when `pack` changes: saves of any other format are passed over


@dataclass
class History:
    losses: dict[int, dict[str, float]] = field(default_factory=dict)  # by step
    validation: dict[int, float] = field(default_factory=dict)
    kept_step: int = 0


@dataclass
class TrainingState:
    """The learning rate and the position in the data are functions of `step`, so they need no saving."""

    model: nn.Module
    optimizer: torch.optim.Optimizer
    device: str
    step: int = 0  # how many are done
    history: History = field(default_factory=History)
    best: dict[str, Tensor] = field(default_factory=dict)  # the weights of `history.kept_step`
    recent: list[Tensor] = field(default_factory=list)  # each step's loss terms since the history's last

    def pack(self) -> bytes:
        parameters: dict[str, Tensor] = dict(self.model.named_parameters())
        groups: dict[str, dict[str, Tensor]] = {
            "parameters": parameters,
            "buffers": dict(self.model.named_buffers()),  # `state_dict` would leave out VTC's queues
            "best": self.best,
            "recent": {str(number): terms for number, terms in enumerate(self.recent)},
            "random": {"cpu": torch.get_rng_state()},
        }
        if self.device != "cpu":
            groups["random"]["cuda"] = torch.cuda.get_rng_state(self.device)
        for name, parameter in parameters.items():
            groups[f"optimizer {name}"] = self.optimizer.state.get(parameter, {})
        tensors = {f"{group}/{name}": t for group, members in groups.items() for name, t in members.items()}
        return pack_tensors(tensors, {"step": self.step, "history": dataclasses.asdict(self.history)})

    @torch.no_grad()
    def restore(self, save: bytes) -> None:
        tensors, card = unpack(save)
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for path, tensor in tensors.items():
            group, _, name = path.rpartition("/")
            groups[group][name] = tensor

        for name, parameter in self.model.named_parameters():
            parameter.copy_(groups["parameters"][name])
            if moments := groups[f"optimizer {name}"]:
                self.optimizer.state[parameter] = {k: laid_out_as(parameter, v) for k, v in moments.items()}
        for path, saved in groups["buffers"].items():
            owner, _, name = path.rpartition(".")
            # Replaced and not filled, since a buffer may have grown.
            setattr(self.model.get_submodule(owner), name, saved.to(self.device, copy=True))
        torch.set_rng_state(groups["random"]["cpu"])
        if self.device != "cpu":
            torch.cuda.set_rng_state(groups["random"]["cuda"], self.device)

        self.step, self.best, recent = card["step"], groups["best"], groups["recent"]
        self.recent = [recent[str(number)].to(self.device) for number in range(len(recent))]
        history = card["history"]
        self.history = History(
            {int(step): terms for step, terms in history["losses"].items()},
            {int(step): score for step, score in history["validation"].items()},
            history["kept_step"],
        )


def laid_out_as(parameter: Tensor, saved: Tensor) -> Tensor:
    """Fused AdamW pairs values by their place in memory, so a channels-last weight needs such moments."""
    if saved.shape != parameter.shape:  # the count of steps
        return saved.to(parameter.device, copy=True)
    return torch.empty_like(parameter, dtype=saved.dtype).copy_(saved)
