"""A training with other settings, which has states of its own and leaves the project's alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from showtell.assets.store.keys import digest


@dataclass(frozen=True)
class Experiment:
    overrides: Mapping[str, Any] = field(default_factory=dict)  # by dotted key

    @property
    def models(self) -> set[str]:
        return {key.partition(".")[0] for key in self.overrides}

    def of(self, asset: str) -> dict[str, Any]:
        """The overrides that reach this asset."""
        model, _, part = asset.partition("_")
        reached = part in ("checkpoint", "promotion", "report")
        return {
            key: value for key, value in self.overrides.items() if reached and key.startswith(f"{model}.")
        }

    def name_for(self, asset: str) -> str:
        """Empty for an asset that stays the project's own."""
        return f"x{digest(overrides)[:7]}" if (overrides := self.of(asset)) else ""
