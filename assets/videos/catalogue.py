import os
from collections import Counter, defaultdict

from showtell.assets.errors import ShowtellError
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.incremental import Facts, mapper
from showtell.assets.store.keys import digest
from showtell.assets.store.ledger import SPLITS, Ledger
from showtell.assets.store.state import without_failures
from showtell.assets.supervision import claimed_splits
from showtell.assets.videos.files import files_to_ingest, list_folder, within_limit
from showtell.assets.videos.library import BEYOND_LIMIT, FILES, FILES_SCHEMA, SCHEMA, read_files
from showtell.assets.videos.probe import probe
from showtell.assets.videos.scan import FoundFile, Stored
from showtell.assets.videos.splits import assign_splits

THREADS = os.cpu_count() or 1
SKIPPED_NAMED = 5


def catalogue(step: Step) -> Outcome:
    source = step.project.videos
    known = read_files(step.previous)
    listing = list_folder(step.project)
    seen = {path: file.found for path, file in known.items()}
    ready = files_to_ingest(step.project, listing, seen, step.options.settled_only)
    if not ready:
        raise ShowtellError(f"No video in {source} has finished arriving yet.")
    found = within_limit(ready, seen, step.options.limit)

    def identify(file: FoundFile) -> Stored:
        return Stored(*file, source.content_id(file.path), file in found)

    listed = {file.path: file for pair in found.items() for file in pair if file}
    unread = [file for path, file in listed.items() if step.options.verify or seen.get(path) != file]
    with mapper(THREADS) as each:
        read = {file.path: file for file in step.track(each(identify, unread), len(unread))}
    files: dict[str, Stored] = {path: read.get(path) or known[path] for path in sorted(listed)}
    subtitles = {video.path: sidecar.path for video, sidecar in found.items() if sidecar}
    copies = defaultdict(list)
    for video in sorted(found, key=lambda video: video.path not in subtitles):  # a copy with subtitles leads
        copies[files[video.path].id].append(video.path)

    def inspect(video: str, _: Folder) -> Facts:
        return {"info": probe(source.fetch(files[copies[video][0]])).model_dump(mode="json")}

    manifest = step.refresh({video: step.key(video) for video in copies}, inspect, THREADS)
    usable = {video: copies[video] for video in without_failures(manifest)}
    annotated = step.settings.grounding.annotations or step.settings.cobe.annotations
    ids = {path: video for video, paths in usable.items() for path in paths}
    claims = claimed_splits(step.project, ids) if annotated else {}
    with step.project.lock("ledger"):
        ledger = Ledger(step.store).require(step.previous.finished if step.previous else [])
        splits = assign_splits(ledger, usable, claims, step.settings.split)

    rows: list[Row] = [
        {"id": video, "video": path, "bytes": files[path].size, "split": splits[video]}
        | {name: manifest[video].facts["info"][name] for name in ("duration_s", "width", "height")}
        | {"subtitles": subtitles.get(path)}
        for video, (path, *_) in sorted(usable.items(), key=lambda pair: pair[1])
    ]

    left_out = {BEYOND_LIMIT: len(ready) - len(found), "unfinished": len(listing.skipped)}
    skipped = ", ".join(listing.skipped[:SKIPPED_NAMED])

    def summarize(state: Folder) -> Summary:
        state.write_rows(rows, SCHEMA)
        state.write_rows(map(Stored._asdict, files.values()), FILES_SCHEMA, FILES)
        counts = Counter(splits.values())
        return Summary(
            {"videos": len(rows), "minutes": round(sum(row["duration_s"] for row in rows) / 60, 1)}
            | {f"{split} videos": counts[split] for split in SPLITS}
            | {"with a subtitle file": sum(bool(row["subtitles"]) for row in rows)}
            | {"copies left out": len(found) - len(copies)}
            | left_out,
            [f"Skipped as unfinished downloads (rename any that are not): {skipped}."] if skipped else [],
        )

    contents = [(file.path, file.id) for file in files.values()]
    version = digest(rows, contents, [entry.key for entry in manifest.values()])
    earlier = step.previous.record.metadata if step.previous else {}
    changed = files != known or any(earlier.get(name) != count for name, count in left_out.items())
    return Outcome(manifest, summarize, version, changed=changed)
