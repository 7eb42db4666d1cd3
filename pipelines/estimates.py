"""What `run --dry-run` says: upper bounds on the work, at the rates of the project's own earlier runs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from showtell.assets.errors import BadFile
from showtell.assets.project import Project
from showtell.assets.stage import Stage
from showtell.assets.store.state import total
from showtell.assets.videos.probe import probe
from showtell.assets.videos.scan import FoundFile
from showtell.pipelines.status import folder_changes, standings

VIDEOS_PROBED = 20
UNTOUCHED_BY_SUBTITLES = {"frames", "frame_features", "c3d_features"}


def minutes_by_path(project: Project, arrived: Sequence[FoundFile]) -> dict[str, float]:
    """Known videos have their true length. Of new ones a few are probed, and the rest judged by size."""
    state, probed = project.store.current("videos"), {}
    for video in arrived[:: 1 + len(arrived) // VIDEOS_PROBED]:
        with suppress(BadFile):
            probed[video] = probe(project.videos.fetch(video)).duration_s / 60
    per_byte = sum(probed.values()) / max(1, sum(video.size for video in probed))
    known = (
        {row["video"]: row["duration_s"] / 60 for row in state.folder.read_rows()}
        if state and not state.record.off
        else {}
    )
    return known | {video.path: probed.get(video, video.size * per_byte) for video in arrived}


def cost_of(project: Project, stage: Stage) -> tuple[float, float] | None:
    """Seconds and bytes for a minute of video."""
    state = project.store.current(stage.name)
    if not state or not total(state.manifest, "seconds"):
        return stage.cost
    rows = project.store.ancestry([state])["videos"].folder.read_rows()
    minutes = max(1e-6, sum(row["duration_s"] for row in rows) / 60)
    return total(state.manifest, "seconds") / minutes, total(state.manifest, "bytes") / minutes


def estimate(project: Project, stages: Sequence[Stage], limit: int | None) -> dict[str, dict[str, Any]]:
    if not project.settings.videos.folder:  # the rates are for a minute of video, and there is none
        unknown = {"videos": None, "estimated_seconds": None, "estimated_bytes": None}
        found = standings(project, limit, look_for_damage=True)
        return {s.name: {"state": found[s.name].state, "why": found[s.name].why} | unknown for s in stages}
    changes = folder_changes(project, limit)
    found, minutes, plan = (
        standings(project, limit, look_for_damage=True),
        minutes_by_path(project, changes.arrived),
        {},
    )
    library = project.store.current("videos")
    ids = (
        {row["video"]: row["id"] for row in library.folder.read_rows()}
        if library and not library.record.off
        else {}
    )
    for stage in stages:
        standing, state = found[stage.name], project.store.current(stage.name)
        if standing.state in ("current", "off"):
            videos = set()
        elif standing.everything or not stage.per_video or not state:
            videos = set(changes.files)
        else:
            videos = {
                *changes.arrived,
                *([] if stage.name in UNTOUCHED_BY_SUBTITLES else changes.resubtitled),
            }
            videos |= {v for v in changes.files if v.path in ids and ids[v.path] not in state.manifest}
        cost, length = cost_of(project, stage), sum(minutes.get(video.path, 0) for video in videos)
        seconds, size = (
            (round(rate * length) for rate in cost) if cost else (None, None) if videos else (0, 0)
        )
        plan[stage.name] = {"state": standing.state, "why": standing.why, "videos": len(videos)}
        plan[stage.name] |= {"estimated_seconds": seconds, "estimated_bytes": size}
    return plan
