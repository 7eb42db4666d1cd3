"""A training's last two saves. Each new one replaces the older, so a whole one is there at every moment."""

import time
from collections.abc import Callable

from showtell.assets.store.folder import Folder
from showtell.models.options import FORMAT_VERSION
from showtell.models.training_state import SAVE_FORMAT, TrainingState

SAVE_EVERY_S = 60.0
MAX_SAVING_SHARE = 0.03  # of the training's time: a save that takes long is made less often
STATE = "state.safetensors"


class StoredSaves:
    def __init__(self, folder: Folder, identity: str, say: Callable[[str], object]) -> None:
        """`identity` stands for the samples and all else that must be the same for a save to be of use."""
        self.slots = [folder / "a", folder / "b"]  # the next to be overwritten comes first
        self.label = {"format": [SAVE_FORMAT, FORMAT_VERSION], "identity": identity}
        self.say, self.resumed_from = say, 0
        self.due_s = time.monotonic() + SAVE_EVERY_S

    def latest(self) -> bytes | None:
        found = []
        for slot in self.slots:
            match slot.marker():
                case None:
                    pass
                case {"label": self.label, "step": int(step)}:
                    found.append((step, slot))
                case _:
                    self.say("passed over a save made with other data, device, precision or save format")
        for step, slot in sorted(found, key=lambda save: -save[0]):
            if slot.intact():
                self.say(f"resumed from step {step}")
                self.resumed_from = step
                self.slots.sort(key=lambda other: other is slot)
                return slot.read(STATE)
            self.say(f"passed over the save of step {step}, which is damaged")
        return None

    def is_due(self) -> bool:
        return time.monotonic() >= self.due_s

    def add(self, state: TrainingState) -> None:
        began_s, slot = time.monotonic(), self.slots[0]
        slot.clear()
        slot.write(STATE, state.pack())
        slot.finish({"label": self.label, "step": state.step})
        self.slots.reverse()
        ended_s = time.monotonic()
        self.due_s = ended_s + max(SAVE_EVERY_S, (ended_s - began_s) / MAX_SAVING_SHARE)
