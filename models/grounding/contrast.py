"""Video-text contrast (VTC) with momentum encoders, two queues and distillation."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.ranks import Ranks

MOMENTUM, DISTILLATION, FIRST_TEMPERATURE = 0.995, 0.3, 0.1


class Side(nn.Module):
    """One modality's encoder, whose output also feeds the backbone, and its projection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder, self.projection = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, tokens: Tensor, chosen: Tensor) -> Tensor:
        """The unit vector of the chosen tokens. Both layers are linear, so the mean may come first."""
        mean = (tokens * chosen[..., None]).sum(1) / chosen.sum(1, keepdim=True)
        return functional.normalize(self.projection(self.encoder(mean)).float(), dim=-1)


def contrast_loss(query: Tensor, teacher: Tensor, keys: Tensor, same: Tensor, temperature: Tensor) -> Tensor:
    """Cross-entropy against a blend of the true keys (`same`) and the momentum model's opinion."""
    with torch.no_grad():
        opinion = (teacher @ keys.T / temperature).softmax(1)
        target = (1 - DISTILLATION) * same / same.sum(1, keepdim=True) + DISTILLATION * opinion
    return functional.cross_entropy(query @ keys.T / temperature, target)


class VideoTextContrast(nn.Module):
    queues: Tensor  # [2, size, width]: video, then text
    queue_ids: Tensor  # the query that each pair of vectors came from
    oldest: Tensor  # the place that is written next, modulo the size

    def __init__(self, video: Side, text: Side, queue_size: int) -> None:
        super().__init__()
        self.live = nn.ModuleList([video, text])
        self.slow = copy.deepcopy(self.live).requires_grad_(False)
        self.temperature = nn.Parameter(torch.tensor(FIRST_TEMPERATURE))
        queues = functional.normalize(torch.randn(2, queue_size, video.encoder.in_features), dim=-1)
        # Of no use after training, so left out of checkpoints.
        self.register_buffer("queues", queues, persistent=False)
        self.register_buffer("queue_ids", torch.full((queue_size,), -1), persistent=False)
        self.register_buffer("oldest", torch.tensor(0), persistent=False)

    def enqueue(self, teachers: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        """The keys [2, keys, width] and their ids: the most recent vectors, this batch's among them.

        Written in place, since the paper's queues are 200 MB. So run backward before the next batch.
        """
        size = len(self.queue_ids)
        if len(ids) > size:
            return teachers, ids
        places = (self.oldest + torch.arange(len(ids), device=ids.device)) % size
        self.oldest.add_(len(ids))
        return self.queues.index_copy_(1, places, teachers), self.queue_ids.index_copy_(0, places, ids)

    @contextmanager
    def gathering(self, ranks: Ranks, is_spare: bool) -> Iterator[None]:
        """Around a step, after which every rank's queues hold what all of them added.

        Not within `enqueue`: ranks record their CUDA graphs at different steps, and must not exchange there.
        """
        first, size, device = int(self.oldest), len(self.queue_ids), self.oldest.device
        yield
        places = torch.arange(first, first if is_spare else int(self.oldest), device=device)[-size:] % size
        added = ranks.from_each((self.queues[:, places].cpu(), self.queue_ids[places].cpu()))
        teachers, ids = torch.cat([part for part, _ in added], 1), torch.cat([part for _, part in added])
        self.oldest.fill_(first)
        self.enqueue(teachers[:, -size:].to(device), ids[-size:].to(device))

    def forward(self, video: Tensor, inside: Tensor, words: Tensor, present: Tensor, ids: Tensor) -> Tensor:
        inputs = [(video, inside), (words, present)]
        with torch.no_grad():
            for slow, live in zip(self.slow.parameters(), self.live.parameters(), strict=True):
                slow.lerp_(live, 1 - MOMENTUM)
            teachers = torch.stack([side(*given) for side, given in zip(self.slow, inputs, strict=True)])
            keys, key_ids = self.enqueue(teachers, ids)
        moment, sentence = (side(*given) for side, given in zip(self.live, inputs, strict=True))
        same, temperature = ids[:, None] == key_ids, self.temperature.clamp(min=0.01)
        with torch.autocast(video.device.type, enabled=False):  # which would copy the queues to cast them
            video_to_text = contrast_loss(moment, teachers[0], keys[1], same, temperature)
            text_to_video = contrast_loss(sentence, teachers[1], keys[0], same, temperature)
        return (video_to_text + text_to_video) / 2
