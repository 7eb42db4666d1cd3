"""Which assets are current, and what a run would do about the others. Writes nothing."""

from dataclasses import dataclass

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.graph import STAGES
from showtell.assets.lineage.changes import differences
from showtell.assets.project import Project
from showtell.assets.shards.integrity import damaged_tars
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Stage
from showtell.assets.store.checked import Checked
from showtell.assets.store.folder import ROWS, as_list
from showtell.assets.store.state import State
from showtell.assets.store.store import Store
from showtell.assets.videos.files import (
    Pairs,
    files_to_ingest,
    gone_from,
    is_unchanged,
    list_folder,
    within_limit,
)
from showtell.assets.videos.library import read_files
from showtell.assets.videos.scan import FoundFile


@dataclass(frozen=True)
class Standing:
    state: str  # current, stale, missing or off
    why: str = ""
    everything: bool = False  # whether all results are affected, and not only those of changed videos


@dataclass(frozen=True)
class FolderChanges:
    files: Pairs
    arrived: list[FoundFile]  # new or rewritten videos
    resubtitled: list[FoundFile]
    removed: list[str]

    def __str__(self) -> str:
        counts = {"new or changed": len(self.arrived), "with other subtitles": len(self.resubtitled)}
        counts["removed"] = len(self.removed)
        return ", ".join(f"{count} {what}" for what, count in counts.items() if count)


def folder_changes(project: Project, limit: int | None = None, settled_only: bool = False) -> FolderChanges:
    state = project.store.current("videos")
    state = None if state and state.record.off else state
    known = read_files(state)
    found = within_limit(files_to_ingest(project, list_folder(project), known, settled_only), known, limit)
    rows = state.folder.read_columns(ROWS, ["video", "subtitles"]) if state else None
    subtitled = set(as_list(rows.drop_null()["video"])) if rows else set()
    arrived, resubtitled = [], []
    for video, subtitles in found.items():
        if not is_unchanged(video, known):
            arrived.append(video)
        elif not is_unchanged(subtitles, known) if subtitles else video.path in subtitled:
            resubtitled.append(video)
    return FolderChanges(found, arrived, resubtitled, gone_from(known, found))


def folder_news(project: Project) -> str:
    try:
        return str(folder_changes(project))
    except ShowtellError as error:
        return str(error)


def own_change(project: Project, stage: Stage, state: State) -> str | None:
    record = state.record
    if record.code_version != stage.code_version:
        return "its code changed"
    if changed := differences(record.settings, stage.settings_in(project.settings)):
        return "; ".join(changed)
    touched = [key for key, stamp in stage.stamps_in(project).items() if record.files.get(key) != stamp]
    return f"what {touched[0]} points to changed" if touched else None


def count_damaged(store: Store, state: State) -> int:
    asset = state.record.asset
    checked = Checked(store.root, asset)
    if state.record.off or checked.covers(state):
        return 0
    if asset.endswith("_shards"):
        try:
            return len(damaged_tars(store, Shards.of(store, state), checked))
        except Damaged:
            return 1
    paths = (store.result_path(asset, key) for key in as_list(state.read_manifest(["key"])["key"].unique()))
    return sum(not (checked.trusts(path) or (store.root / path).intact()) for path in paths)


def standings(
    project: Project, changes: FolderChanges | None = None, look_for_damage: bool = False
) -> dict[str, Standing]:
    """`changes` saves reading the videos folder."""
    states = {stage.name: project.store.current(stage.name) for stage in STAGES}
    found: dict[str, Standing] = {}

    def standing(stage: Stage) -> Standing:
        state = states[stage.name]
        if off := stage.off_in(project.settings):
            return Standing("off", off, everything=bool(state and not state.record.off))
        if not state:
            return Standing("missing", "not made yet", everything=True)
        if why := own_change(project, stage, state):
            return Standing("stale", why, everything=stage.name != "videos")
        if look_for_damage and (count := count_damaged(project.store, state)):
            return Standing("stale", f"{count} stored results are damaged or missing")
        if stage.name == "videos" and (news := str(changes or folder_news(project))):
            return Standing("stale", news)
        for need in () if stage.pinned else sorted(stage.needs, key=lambda need: not found[need].everything):
            upstream, latest = found[need], states[need]
            if upstream.state in ("stale", "missing") or upstream.everything:
                return Standing("stale", f"{need} is {upstream.state}", upstream.everything)
            if latest and latest.record.version != state.record.inputs[need].version:
                return Standing("stale", f"{need} changed", everything=need != "videos")
        if stage.lags_promotion(project.store, state):
            return Standing("stale", "another checkpoint was promoted", everything=True)
        return Standing("current")

    for stage in STAGES:
        found[stage.name] = standing(stage)
    return found
