"""What `run --dry-run` says: upper bounds on the work, at the rates of the project's own earlier runs."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from showtell.assets.errors import BadFile
from showtell.assets.project import Project
from showtell.assets.stage import Stage
from showtell.assets.store.folder import ROWS
from showtell.assets.videos.library import SCHEMA
from showtell.assets.videos.probe import probe
from showtell.assets.videos.scan import FoundFile
from showtell.pipelines.status import FolderChanges, folder_changes, standings

VIDEOS_PROBED = 20
UNTOUCHED_BY_SUBTITLES = {"frames", "frame_features", "c3d_features"}


def minutes_of(project: Project, arrived: Sequence[FoundFile]) -> float:
    """A few are probed, and the rest judged by size."""
    probed = {}
    for video in arrived[:: 1 + len(arrived) // VIDEOS_PROBED]:
        with suppress(BadFile):
            probed[video] = probe(project.videos.fetch(video)).duration_s / 60
    per_byte = sum(probed.values()) / max(1, sum(video.size for video in probed))
    return per_byte * sum(video.size for video in arrived)


def minutes_in(videos: pa.Table) -> float:
    return (pc.sum(videos["duration_s"]).as_py() or 0) / 60


def is_among(column: pa.ChunkedArray, values: Iterable[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(values, pa.string()))


def staying_videos(project: Project, changes: FolderChanges) -> pa.Table:
    """The known videos whose files are as they were."""
    state, columns = project.store.current("videos"), ["id", "video", "duration_s"]
    if not state or state.record.off:
        return SCHEMA.empty_table()
    rows, left = state.folder.read_columns(ROWS, columns), [video.path for video in changes.arrived]
    return rows.filter(pc.invert(is_among(rows["video"], left + changes.removed)))


def cost_of(project: Project, stage: Stage) -> tuple[float, float] | None:
    """Seconds and bytes for a minute of video."""
    state = project.store.current(stage.name)
    if not state or not (seconds := state.estimate_total("seconds")):
        return stage.cost
    videos = project.store.ancestry([state])["videos"].folder.read_columns(ROWS, ["duration_s"])
    minutes = max(1e-6, minutes_in(videos))
    return seconds / minutes, state.estimate_total("bytes") / minutes


def estimate(project: Project, stages: Sequence[Stage], limit: int | None) -> dict[str, dict[str, Any]]:
    if not project.settings.videos.folder:  # the rates are for a minute of video, and there is none
        unknown = {"videos": None, "estimated_seconds": None, "estimated_bytes": None}
        found = standings(project, look_for_damage=True)
        return {s.name: {"state": found[s.name].state, "why": found[s.name].why} | unknown for s in stages}
    changes, plan = folder_changes(project, limit), {}
    found, staying = standings(project, changes, look_for_damage=True), staying_videos(project, changes)
    new_minutes = minutes_of(project, changes.arrived)
    resubtitled = is_among(staying["video"], [video.path for video in changes.resubtitled])
    for stage in stages:
        standing, state = found[stage.name], project.store.current(stage.name)
        if standing.state in ("current", "off"):
            videos, length = 0, 0.0
        elif standing.everything or not stage.per_video or not state:
            videos, length = len(changes.files), new_minutes + minutes_in(staying)
        else:
            again = pc.invert(pc.is_in(staying["id"], state.read_manifest(["item"])["item"].combine_chunks()))
            again = staying.filter(
                again if stage.name in UNTOUCHED_BY_SUBTITLES else pc.or_(again, resubtitled)
            )
            videos, length = len(changes.arrived) + len(again), new_minutes + minutes_in(again)
        cost = cost_of(project, stage)
        seconds, size = (
            (round(rate * length) for rate in cost) if cost else (None, None) if videos else (0, 0)
        )
        plan[stage.name] = {"state": standing.state, "why": standing.why, "videos": videos}
        plan[stage.name] |= {"estimated_seconds": seconds, "estimated_bytes": size}
    return plan
