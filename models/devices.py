from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn


@dataclass(frozen=True)
class Compute:
    """Where a network runs, and in which precision."""

    device: str = "cpu"
    precision: Literal["float32", "bfloat16"] = "float32"

    def autocast(self) -> AbstractContextManager[object]:
        kind = torch.device(self.device).type
        return torch.autocast(kind, dtype=torch.bfloat16, enabled=self.precision == "bfloat16")


def choose_compute(device: str, precision: Literal["auto", "float32", "bfloat16"]) -> Compute:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device is {device}, but torch finds no such GPU here")
    if precision == "auto":
        # Without instructions for it, bfloat16 is slower than float32.
        native = (
            torch.cpu.get_capabilities().get("avx512_bf16")
            if device == "cpu"
            else torch.cuda.is_bf16_supported(including_emulation=False)
        )
        return Compute(device, "bfloat16" if native else "float32")
    return Compute(device, precision)


def keep_float32(*modules: nn.Module) -> None:
    """Casts these modules' outputs back, for the box arithmetic after them: bfloat16 has 8 bits of digits."""
    for module in modules:
        module.register_forward_hook(lambda module, inputs, output: as_float32(output))


def as_float32(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: as_float32(part) for name, part in value.items()}
    return type(value)(map(as_float32, value)) if isinstance(value, list | tuple) else value.float()
