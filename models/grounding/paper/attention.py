"""The backbone's block: asymmetric co-attention layers, then one layer that updates both modalities.

Video is [batch, tokens, width] and words are [batch, length, width]. `present` is False at padding.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from showtell.models.grounding.paper.variants import Parts
from showtell.models.options import GroundingShape


class Attention(nn.Module):
    """Multi-head attention with its residual and norm, and no feed-forward layer."""

    def __init__(self, shape: GroundingShape) -> None:
        super().__init__()
        self.heads, self.dropout = shape.heads, nn.Dropout(shape.dropout)
        self.query = nn.Linear(shape.width, shape.width)
        self.key_value = nn.Linear(shape.width, 2 * shape.width)
        self.output = nn.Linear(shape.width, shape.width)
        self.norm = nn.LayerNorm(shape.width, eps=1e-12)

    def forward(self, x: Tensor, context: Tensor, present: Tensor | None = None) -> Tensor:
        key, value = self.by_head(self.key_value(context)).chunk(2, 1)
        return self.attend(x, self.by_head(self.query(x)), key, value, present)

    def by_head(self, projected: Tensor) -> Tensor:
        """[batch, length, n * width] as [batch, n * heads, length, head width]."""
        return projected.unflatten(-1, (-1, self.query.out_features // self.heads)).transpose(1, 2)

    def attend(self, x: Tensor, query: Tensor, key: Tensor, value: Tensor, present: Tensor | None) -> Tensor:
        mask = None if present is None else present[:, None, None]
        dropout = self.dropout.p if self.training else 0.0
        mixed = functional.scaled_dot_product_attention(
            query, key, value, mask, dropout, scale=1 / math.sqrt(value.shape[-1])
        )
        return self.norm(x + self.dropout(self.output(mixed.transpose(1, 2).flatten(2))))


class AsymmetricCoAttention(nn.Module):
    """ACB: the words read each other and then the video, which stays as it is."""

    def __init__(self, shape: GroundingShape) -> None:
        super().__init__()
        self.to_words, self.to_video = Attention(shape), Attention(shape)

    def forward(self, video: Tensor, words: Tensor, present: Tensor) -> Tensor:
        return self.to_video(self.to_words(words, words, present), video)


class DecoupledStream(nn.Module):
    """One modality's half of a De-VLTrans layer: it reads itself and the other with separate weights."""

    def __init__(self, shape: GroundingShape) -> None:
        super().__init__()
        width = shape.width
        self.own = Attention(shape)
        self.other_query, self.other_key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, width), nn.Dropout(shape.dropout)
        )
        self.norm = nn.LayerNorm(width, eps=1e-12)

    def forward(self, x: Tensor, other: Tensor, present: Tensor) -> Tensor:
        """`present` covers `x` and then `other`."""
        by_head = self.own.by_head
        own_key, own_value = by_head(self.own.key_value(x)).chunk(2, 1)
        other_key, other_value = by_head(self.other_key_value(other)).chunk(2, 1)
        # One softmax spans both modalities. With the two queries side by side, and each key zero under
        # the query that is not its own, that is ordinary attention and takes the fused kernel.
        size = own_key.shape[-1]
        query = torch.cat([by_head(self.own.query(x)), by_head(self.other_query(x))], -1)
        key = torch.cat([functional.pad(own_key, (0, size)), functional.pad(other_key, (size, 0))], 2)
        x = self.own.attend(x, query, key, torch.cat([own_value, other_value], 2), present)
        return self.norm(x + self.feed_forward(x))


class SkipConnectedBlock(nn.Module):
    def __init__(self, shape: GroundingShape, parts: Parts) -> None:
        super().__init__()
        self.decoupled = parts.decoupled
        layers = shape.co_attention_layers if parts.co_attention else 0
        self.co_attention = nn.ModuleList(AsymmetricCoAttention(shape) for _ in range(layers))
        if parts.decoupled:
            self.video_stream, self.word_stream = DecoupledStream(shape), DecoupledStream(shape)
        else:
            self.connected = Attention(shape)  # CAB

    def forward(self, video: Tensor, words: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.co_attention:
            words = layer(video, words, present)
        tokens = video.shape[1]
        video_first = functional.pad(present, (tokens, 0), value=True)
        if self.decoupled:
            words_first = functional.pad(present, (0, tokens), value=True)
            return self.video_stream(video, words, video_first), self.word_stream(words, video, words_first)
        joined = torch.cat([video, words], 1)
        joined = self.connected(joined, joined, video_first)
        return joined[:, :tokens], joined[:, tokens:]
