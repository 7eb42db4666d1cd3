from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import batched

import pyarrow as pa

from showtell.assets.cores import CORES
from showtell.assets.errors import ShowtellError
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import ROWS_AT_ONCE, Folder, Row, as_list
from showtell.assets.store.incremental import Facts, mapper
from showtell.assets.store.keys import digest_lists
from showtell.assets.store.ledger import SPLITS, Ledger
from showtell.assets.supervision import claimed_splits
from showtell.assets.videos.files import files_to_ingest, is_unchanged, list_folder, within_limit
from showtell.assets.videos.library import BEYOND_LIMIT, FILES, FILES_SCHEMA, SCHEMA, read_files
from showtell.assets.videos.probe import probe
from showtell.assets.videos.scan import FoundFile, Stored
from showtell.assets.videos.splits import assign_splits

SKIPPED_NAMED = 5
SHAPE = ("duration_s", "width", "height")


@dataclass(frozen=True)
class Contents:
    """The videos folder, with every file hashed."""

    files: dict[str, Stored]  # in order of path
    subtitles: dict[str, str]  # from a video's path to theirs
    copies: dict[str, list[str]]  # by id, the paths
    changed: bool
    beyond_limit: int
    skipped: list[str]


def read_contents(step: Step) -> Contents:
    source, known, listing = step.project.videos, read_files(step.previous), list_folder(step.project)
    ready = files_to_ingest(step.project, listing, known, step.options.settled_only)
    if not ready:
        raise ShowtellError(f"No video in {source} has finished arriving yet.")
    found = within_limit(ready, known, step.options.limit)

    def identify(file: FoundFile) -> Stored:
        return Stored(*file, source.content_id(file.path), file in found)

    listed = {file.path: file for pair in found.items() for file in pair if file}
    unread = [file for file in listed.values() if step.options.verify or not is_unchanged(file, known)]
    with mapper(CORES) as each:
        read = {file.path: file for file in step.track(each(identify, unread), len(unread))}
    # From here on the paths are those in `files`, so that the listing's copies of them are freed.
    files = {file.path: file for file in (read.get(path) or known[path] for path in sorted(listed))}
    subtitles = {files[video.path].path: files[file.path].path for video, file in found.items() if file}
    copies = defaultdict(list)
    for video in sorted(found, key=lambda video: video.path not in subtitles):  # a copy with subtitles leads
        file = files[video.path]
        copies[file.id].append(file.path)
    return Contents(files, subtitles, copies, files != known, len(ready) - len(found), listing.skipped)


def split_videos(step: Step, usable: dict[str, list[str]]) -> dict[str, str]:
    claims = {}
    if step.settings.grounding.annotations or step.settings.cobe.annotations:
        claims = claimed_splits(step.project, {path: video for video in usable for path in usable[video]})
    with step.project.lock("ledger"):
        step.project.lease.confirm()
        ledger = Ledger(step.store).require(step.previous.finished if step.previous else [])
        return assign_splits(ledger, usable, claims, step.settings.split)


def catalogue(step: Step) -> Outcome:
    contents = read_contents(step)
    files, copies, subtitles = contents.files, contents.copies, contents.subtitles

    def inspect(video: str, _: Folder) -> Facts:
        return {"info": probe(step.project.videos.fetch(files[copies[video][0]])).model_dump(mode="json")}

    manifest = step.refresh({video: step.key(video) for video in copies}, inspect, CORES)
    usable = {video: copies[video] for video, entry in manifest.items() if entry.reason is None}
    splits = split_videos(step, usable)

    def row_of(video: str) -> Row:
        path, info = usable[video][0], manifest[video].facts["info"]
        row = {"id": video, "video": path, "bytes": files[path].size, "split": splits[video]}
        return row | {name: info[name] for name in SHAPE} | {"subtitles": subtitles.get(path)}

    groups = batched(map(row_of, sorted(usable, key=usable.__getitem__)), ROWS_AT_ONCE)
    tables = [pa.Table.from_pylist(group, SCHEMA) for group in groups]
    left_out = {BEYOND_LIMIT: contents.beyond_limit, "unfinished": len(contents.skipped)}
    skipped = ", ".join(contents.skipped[:SKIPPED_NAMED])

    def summarize(state: Folder) -> Summary:
        state.write_tables(tables, SCHEMA)
        state.write_rows(map(Stored._asdict, files.values()), FILES_SCHEMA, FILES)
        counts, seconds = Counter(splits.values()), sum(sum(as_list(table["duration_s"])) for table in tables)
        return Summary(
            {"videos": len(usable), "minutes": round(seconds / 60, 1)}
            | {f"{split} videos": counts[split] for split in SPLITS}
            | {"with a subtitle file": sum(paths[0] in subtitles for paths in usable.values())}
            | {"copies left out": sum(map(len, copies.values())) - len(copies)}
            | left_out,
            [f"Skipped as unfinished downloads (rename any that are not): {skipped}."] if skipped else [],
        )

    version = digest_lists(
        (row for table in tables for row in table.to_pylist()),
        ((file.path, file.id) for file in files.values()),
        (entry.key for entry in manifest.values()),
    )
    earlier = step.previous.record.metadata if step.previous else {}
    changed = contents.changed or any(earlier.get(name) != count for name, count in left_out.items())
    return Outcome(manifest, summarize, version, changed=changed)
