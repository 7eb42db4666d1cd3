"""A checkpoint is one safetensors file. Its header holds a JSON card that says how to use the weights."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from showtell.models.options import FORMAT_VERSION, Pretrained

Card = dict[str, Any]
Locate = Callable[[Pretrained], Pretrained]  # finds a local model that a card names, if it has moved


def pack(model: nn.Module, card: Card) -> bytes:
    return pack_tensors(model.state_dict(), card)


def pack_tensors(tensors: Mapping[str, Tensor], card: Card) -> bytes:
    # Copies, since safetensors refuses tensors that share memory.
    plain = {
        name: value.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, value in tensors.items()
    }
    return safetensors.torch.save(plain, {"showtell": json.dumps({"format": FORMAT_VERSION, **card})})


def unpack(data: bytes) -> tuple[dict[str, Tensor], Card]:
    try:
        # safetensors reads metadata from paths only. The header is 8 bytes of length, then JSON.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        card = json.loads(header["__metadata__"]["showtell"])
        is_newer = card["format"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError("This is not a showtell checkpoint: it does not begin with a card.") from error
    if is_newer:
        raise ValueError(f"This checkpoint has format {card['format']}. Upgrade showtell to read it.")
    try:
        return safetensors.torch.load(data), card
    except SafetensorError as error:
        raise ValueError(f"This checkpoint is damaged or cut short ({error}).") from error
