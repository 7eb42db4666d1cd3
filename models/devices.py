from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

import torch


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
    if precision == "auto":
        # Without instructions for it, bfloat16 is slower than float32.
        native = (
            torch.cpu._is_avx512_bf16_supported()
            if device == "cpu"
            else torch.cuda.is_bf16_supported(including_emulation=False)
        )
        return Compute(device, "bfloat16" if native else "float32")
    return Compute(device, precision)
