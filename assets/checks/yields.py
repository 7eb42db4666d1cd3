"""Whether enough comes out of the videos."""

from showtell.assets.project import Project
from showtell.assets.stage import Verdict
from showtell.assets.store.state import State

OFTEN_SPOKEN = 20  # times
NAMED = 10


def percent(part: int, whole: int) -> float:
    return round(100 * part / max(1, whole), 1)


def few_set_aside(project: Project, state: State) -> Verdict:
    states = project.store.ancestry([state]).values()
    lost, videos = len(set().union(*(one.set_aside for one in states))), max(one.size for one in states)
    stages = [{"stage": one.record.asset, "videos": len(one.set_aside)} for one in states if one.set_aside]
    message = f"{lost} of {videos} videos were set aside."
    return Verdict(
        lost <= project.settings.checks.max_set_aside * videos,
        f"{message} `showtell table failures` says why." if lost else message,
        {"percent set aside": percent(lost, videos), "by stage": stages},
    )


def enough_narration(project: Project, state: State) -> Verdict:
    narrated = sum(row["videos"] for row in state.record.metadata["sources"] if row["source"] != "none")
    return Verdict(
        narrated >= project.settings.checks.min_narrated * state.size,
        f"{narrated} of {state.size} videos have narration.",
        {"percent narrated": percent(narrated, state.size), "sources": state.record.metadata["sources"]},
    )


def enough_boxes(project: Project, state: State) -> Verdict:
    settings, classes = project.settings.cobe, state.record.metadata["by class"]
    kept = [row["boxes"] for row in classes if row["boxes"] >= settings.min_class_boxes]
    unseen = [row["class"] for row in classes if not row["boxes"] and row["times spoken"] >= OFTEN_SPOKEN]
    message = (
        f"{len(kept)} of {len(classes)} spoken classes have at least {settings.min_class_boxes} boxes, "
        f"{sum(kept)} in all; COBE needs {settings.min_boxes}."
    )
    message += f" Often spoken and never found: {', '.join(unseen[:NAMED])}." if unseen else ""
    counts = {"classes with enough boxes": len(kept), "boxes in them": sum(kept), "by class": classes}
    return Verdict(sum(kept) >= settings.min_boxes and not unseen, message, counts)
