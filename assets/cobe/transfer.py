"""Scores a checkpoint on another corpus, over the tuples that the two share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from showtell.assets import progress
from showtell.assets.annotations.boxes import read_boxes
from showtell.assets.annotations.epic_actions import NOUNS
from showtell.assets.annotations.nouns import read_noun_classes
from showtell.assets.annotations.pictures import PICTURES
from showtell.assets.cobe.clips import Footage
from showtell.assets.cobe.judge import TupleJudge
from showtell.assets.cobe.origin import Origin
from showtell.assets.cobe.seen_videos import seen_videos
from showtell.assets.cobe.truth import Truth, truth_in_file, truth_in_shards
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.report_page import render_page
from showtell.assets.report_summary import PAGE, REPORT
from showtell.assets.reports import FEW_VIDEOS, evaluate
from showtell.assets.shards.reader import Shards
from showtell.assets.source_files import is_file
from showtell.assets.store.folder import Folder
from showtell.models.cobe.metrics import count_tuples
from showtell.models.devices import Compute, choose_compute

NAMED = 3


def truth_of_project(project: Project) -> Truth:
    state = project.require("cobe_shards")
    if state.record.off:
        raise ShowtellError(f"cobe_shards is off in {project.folder}. {state.record.off}")
    return truth_in_shards(Shards.of(project.store, state), "test")


def truth_of_file(path: Path, pictures: Path | None, tell: Callable[[str], object]) -> Truth:
    """Every frame of the file, whatever split its name gives."""
    nouns = read_noun_classes(path.with_name(NOUNS)) if is_file(path.with_name(NOUNS)) else []
    file, beside = read_boxes(path, nouns, derive_contexts=True), path.with_name(PICTURES)
    for note in file.notes:
        tell(note)
    if not all(frame.image for frame in file.frames):
        raise ShowtellError(
            f"{path} has frames that name no picture. Set it as cobe.annotations of a project that has "
            "the videos, and name that with --project."
        )
    return truth_in_file(file, path.name, pictures or (beside if beside.is_dir() else path.parent))


def compute_of(host: Project | None) -> Compute:
    try:
        return (
            choose_compute(host.settings.device, host.settings.precision)
            if host
            else choose_compute("auto", "auto")
        )
    except ValueError as error:
        raise ShowtellError(f"Bad setting: {error}.") from error


def transfer_report(
    origin: Origin, truth: Truth, by_name: bool, host: Project | None, result: Folder
) -> dict[str, Any]:
    """Writes a report's files to `result`. `host` is the project whose settings choose the device."""
    left_out, warnings = seen_videos(origin, truth, by_name)
    truth = truth.only(scene for scene in truth.scenes if scene.video not in left_out)
    if not truth.scenes:
        why = f"the checkpoint was trained or chosen on all {len(left_out)} videos"
        raise ShowtellError(f"There is nothing to score: {why if left_out else 'the truth has no frames'}.")

    judge = TupleJudge(
        truth,
        truth_in_shards(origin.shards, "train").frames if origin.shards else [],
        result,
        load=lambda _: origin.load(compute_of(host)),
        track=lambda scenes, total: progress.track(scenes, "frames", total),
        footage=Footage(host, [host.require("cobe_shards")]) if host and not by_name else Footage(),
        shared_only=True,
    )
    unit, ours, theirs = vocabularies(judge, truth)
    if judge.lack:
        raise ShowtellError(
            f"The checkpoint and the truth share no {unit}. The checkpoint has {len(ours)}, such as "
            f"{'; '.join(ours[:NAMED])}. The truth has {len(theirs)}, such as {'; '.join(theirs[:NAMED])}."
        )

    report: dict[str, Any] = evaluate(judge, result, None, result)
    report |= {"truth": truth.description, "changes": []}
    shared = {"unit": unit, "both": judge.samples[unit], "checkpoint": len(ours), "truth": len(theirs)}
    report |= {"shared": shared, "left_out": sorted(left_out) if origin.shards else None}
    report["lineage"] = origin.lineage()
    report["lineage"]["videos"]["test"] = sorted({scene.video for scene in judge.truth.scenes})
    if (videos := judge.samples["videos"]) < FEW_VIDEOS:
        warnings.append(f"There are too few test videos ({videos}) to trust this.")
    if warnings:
        report["message"] = " ".join(warnings)
    result.write_json(REPORT, report)
    result.write(PAGE, render_page("cobe", report, result).encode())
    return report


def vocabularies(judge: TupleJudge, truth: Truth) -> tuple[str, list[str], list[str]]:
    """Whether tuples or nouns are compared, those of the checkpoint, and those of the truth."""
    if true := count_tuples(truth.frames):
        return "tuples", [", ".join(pair) for pair in judge.known], [", ".join(pair) for pair in sorted(true)]
    nouns = {thing.noun for frame in truth.frames for thing in frame.things}
    return "nouns", sorted({noun for noun, _ in judge.known}), sorted(nouns)
