"""The checkpoint that a project's objects are found with, or why there is none."""

from showtell.assets.cobe.origin import ASSET, Origin
from showtell.assets.errors import ShowtellError
from showtell.assets.fitting import WEIGHTS
from showtell.assets.project import Project
from showtell.assets.store.promoted import promoted
from showtell.assets.store.state import WHOLE, State
from showtell.assets.store.store import Store


def origin_of(project: Project, checkpoint: State) -> Origin:
    weights = project.store.result_of(checkpoint).read(WEIGHTS)
    return Origin("the promoted checkpoint", weights, project, checkpoint)


def promoted_origin(project: Project) -> Origin:
    if not (checkpoint := promoted(project.store, "cobe")):
        raise ShowtellError(why_no_checkpoint(project.store))
    return origin_of(project, checkpoint)


def why_no_checkpoint(store: Store) -> str:
    state = store.current(ASSET)
    why = state and (state.record.off or state.manifest[WHOLE].facts.get("message"))
    return f"There is no promoted COBE checkpoint. {why or f'`showtell run --select {ASSET}` trains one.'}"


def why_not_indexable(store: Store, checkpoint: State | None) -> str | None:
    if not checkpoint:
        return why_no_checkpoint(store)
    if (model := checkpoint.record.settings.get("cobe.model", "cobe")) != "cobe":
        return f"The promoted checkpoint is the baseline {model}, which gives objects no vectors."
    if checkpoint.manifest[WHOLE].facts.get("tuples") == 0:
        return "The promoted COBE checkpoint knows no tuple. Add videos, or lower cobe.min_tuple_boxes."
    return None
