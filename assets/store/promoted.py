"""Which checkpoint of a model is the best so far."""

from showtell.assets.store.state import State
from showtell.assets.store.store import Store

HOLDER = "promoted state"


def promoted(store: Store, model: str) -> State | None:
    """The state of the best checkpoint so far."""
    review = store.current(f"{model}_promotion")
    number = review.record.metadata.get(HOLDER) if review else None
    return store.state(f"{model}_checkpoint", number) if number else None
