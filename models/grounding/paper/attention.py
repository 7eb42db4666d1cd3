"""The backbone: asymmetric co-attention layers, then connected attention, several times over."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.options import GroundingShape


class Attention(nn.Module):
    """Multi-head attention with its residual and norm. The model has no feed-forward layers."""

    def __init__(self, shape: GroundingShape) -> None:
        super().__init__()
        self.heads, self.dropout = shape.heads, shape.dropout
        self.query = nn.Linear(shape.width, shape.width)
        self.key_value = nn.Linear(shape.width, 2 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)
        self.norm = nn.LayerNorm(shape.width, eps=1e-12)

    def forward(self, x: Tensor, context: Tensor, present: Tensor | None = None) -> Tensor:
        """`present` [batch, context length] is False at padding."""
        query = self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        key, value = self.key_value(context).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mask = None if present is None else present[:, None, None]
        dropout = self.dropout if self.training else 0.0
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, dropout)
        update = self.output(mixed.transpose(1, 2).flatten(2))
        return self.norm(x + functional.dropout(update, dropout))


class AsymmetricCoAttention(nn.Module):
    """The words read each other and then the video, which stays as it is."""

    def __init__(self, shape: GroundingShape) -> None:
        super().__init__()
        self.to_words, self.to_video = Attention(shape), Attention(shape)

    def forward(self, video: Tensor, words: Tensor, present: Tensor) -> Tensor:
        return self.to_video(self.to_words(words, words, present), video)


class SkipConnectedBlock(nn.Module):
    def __init__(self, shape: GroundingShape) -> None:
        super().__init__()
        self.co_attention = nn.ModuleList(
            AsymmetricCoAttention(shape) for _ in range(shape.co_attention_layers)
        )
        self.connected = Attention(shape)

    def forward(self, video: Tensor, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.co_attention:
            words = layer(video, words, present)
        tokens = video.shape[1]
        joined = torch.cat([video, words], 1)
        joined = self.connected(joined, joined, functional.pad(present, (tokens, 0), value=True))
        return joined[:, :tokens], joined[:, tokens:]
