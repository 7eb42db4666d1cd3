"""Video-text contrast (VTC) with momentum encoders, two queues and distillation."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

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
    queue_ids: Tensor

    def __init__(self, video: Side, text: Side, queue_size: int) -> None:
        super().__init__()
        self.live = nn.ModuleList([video, text])
        self.slow = copy.deepcopy(self.live).requires_grad_(False)
        self.temperature = nn.Parameter(torch.tensor(FIRST_TEMPERATURE))
        queues = functional.normalize(torch.randn(2, queue_size, video.encoder.in_features), dim=-1)
        # Of no use after training, so left out of checkpoints.
        self.register_buffer("queues", queues, persistent=False)
        self.register_buffer("queue_ids", torch.full((queue_size,), -1), persistent=False)

    def forward(self, video: Tensor, inside: Tensor, words: Tensor, present: Tensor, ids: Tensor) -> Tensor:
        inputs = [(video, inside), (words, present)]
        with torch.no_grad():
            for slow, live in zip(self.slow.parameters(), self.live.parameters(), strict=True):
                slow.lerp_(live, 1 - MOMENTUM)
            teachers = torch.stack([side(*given) for side, given in zip(self.slow, inputs, strict=True)])
            keys, key_ids = torch.cat([teachers, self.queues], 1), torch.cat([ids, self.queue_ids])
            self.queues, self.queue_ids = keys[:, : len(self.queue_ids)], key_ids[: len(self.queue_ids)]
        same, temperature = ids[:, None] == key_ids, self.temperature.clamp(min=0.01)
        video_to_text = contrast_loss(self.live[0](*inputs[0]), teachers[0], keys[1], same, temperature)
        text_to_video = contrast_loss(self.live[1](*inputs[1]), teachers[1], keys[0], same, temperature)
        return (video_to_text + text_to_video) / 2
