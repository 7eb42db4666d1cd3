"""What the stages that train a network have in common."""

import dataclasses
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from showtell.assets.errors import ShowtellError
from showtell.assets.memory import memory_explained
from showtell.assets.stage import Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.keys import digest
from showtell.models.options import Schedule

if TYPE_CHECKING:
    from showtell.models.training import Task
    from showtell.models.training_state import History

WEIGHTS, CURVES = "model.safetensors", "curves.png"
TIMES = "times.json"  # not among the facts, which a report repeats and a seed fixes


def held_out(names: Collection[str]) -> set[str]:
    """A tenth of a labelled set's videos, to choose weights on. None of a set that cannot spare one."""
    return set(sorted(names, key=digest)[: (len(names) + 5) // 10])


@contextmanager
def building(step: Step, schedule: Schedule) -> Iterator[None]:
    """Around the making of a network, so that the seed fixes its first weights."""
    with step.loading():
        import torch

        torch.manual_seed(schedule.seed)
        yield


def train_task(
    step: Step, task: Task, schedule: Schedule, result: Folder, score_name: str, data: object = None
) -> Facts:
    """Trains, from the last save if there is one, and writes the curves.

    `score_name` says what the task's validation measures. Where the result's key does not fix the samples,
    `data` is any JSON value that does.
    """
    from showtell.assets.crew import ranks_for
    from showtell.assets.saves import StoredSaves
    from showtell.models.training import Times, train

    shapes = {name: list(parameter.shape) for name, parameter in task.model.named_parameters()}
    arithmetic = [step.compute.device.partition(":")[0], step.compute.precision]
    identity = digest(data, len(task), shapes, schedule.model_dump(), arithmetic)
    key = result.path.rpartition("/")[2]
    saves, times = StoredSaves(step.store.saves(step.stage.name, key), identity, step.tell), Times()
    try:
        with (
            memory_explained(f"Lower its batch_size, which is {schedule.batch_size}."),
            ranks_for(step, key, identity) as ranks,
        ):
            own_saves = None if ranks.rank else saves
            history = train(task, schedule, step.compute, step.track, own_saves, ranks, times)
    except FloatingPointError as error:
        raise ShowtellError(f"Training diverged: {error}. Lower its learning_rate.") from error
    result.write_json("history.json", dataclasses.asdict(history))
    result.write(CURVES, plot_history(history, score_name))
    facts: Facts = {"steps": max(history.losses), "kept step": history.kept_step}
    if times.steps.seconds:
        step_s = times.steps.seconds / (facts["steps"] - saves.resumed_from)
        share = times.waits.seconds / times.steps.seconds
        result.write_json(TIMES, {"seconds a step": round(step_s, 4), "data wait %": round(100 * share, 1)})
    if ranks.count > 1:
        facts["ranks"] = ranks.count
    if saves.resumed_from:
        facts["resumed from step"] = saves.resumed_from
    if history.validation:
        facts[score_name] = round(history.validation[history.kept_step], 2)
    return facts


def save_weights(result: Folder, model: Any, card: dict[str, Any]) -> None:
    from showtell.models.checkpoints import pack

    result.write(WEIGHTS, pack(model, card))


def plot_history(history: History, score_name: str) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    for name in next(iter(history.losses.values())):
        losses.plot(list(history.losses), [terms[name] for terms in history.losses.values()], label=name)
    losses.set(title="training losses", xlabel="step", yscale="log")
    losses.legend(fontsize="small")
    scores.plot(list(history.validation), list(history.validation.values()), marker="o")
    scores.set(title=score_name if history.validation else "nothing to validate on", xlabel="step")
    figure.savefig(png := io.BytesIO(), format="png", dpi=90)
    return png.getvalue()


def summarize_training(step: Step) -> Callable[[Folder, Facts], Summary]:
    def summarize(result: Folder, facts: Facts) -> Summary:
        if "message" in facts:
            return Summary(notes=[facts["message"]])
        shown = facts | (result.read_json(TIMES) if result.has(TIMES) else {})
        return Summary(shown | ({"curves": step.picture(result, CURVES)} if result.has(CURVES) else {}))

    return summarize
