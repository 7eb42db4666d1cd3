"""A checkpoint is one safetensors file. Its header holds a JSON card that says how to use the weights."""

import json
from collections.abc import Callable
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from showtell.models.options import FORMAT_VERSION, Pretrained

Card = dict[str, Any]
Locate = Callable[[Pretrained], Pretrained]  # finds a local model that a card names, if it has moved


def pack(model: nn.Module, card: Card) -> bytes:
    tensors = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    return safetensors.torch.save(tensors, {"showtell": json.dumps({"format": FORMAT_VERSION, **card})})


def unpack(data: bytes) -> tuple[dict[str, Tensor], Card]:
    # safetensors reads metadata from paths only. The header is 8 bytes of length, then JSON.
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    card = json.loads(header["__metadata__"]["showtell"])
    if card["format"] > FORMAT_VERSION:
        raise ValueError(f"This checkpoint has format {card['format']}. Upgrade showtell to read it.")
    return safetensors.torch.load(data), card
