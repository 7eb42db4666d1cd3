"""Appends the samples of new and changed videos. Old tars and indexes stay as they are."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from showtell.assets.errors import BadFile, Damaged
from showtell.assets.shards.integrity import damaged_tars, members_in
from showtell.assets.shards.reader import INDEX_CHECKSUM, INDEX_SCHEMA, Shards, index_name, size_of
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.keys import digest
from showtell.assets.store.ledger import SPLITS
from showtell.assets.store.state import Entry, Manifest, total

Sample = dict[str, Any]  # as WebDataset takes it

MAX_DEAD_SHARE = 0.2
SMALL_BYTES = 256e6  # a set this small is cheap to rewrite, so it never keeps a dead sample
# These two keep a folder to a few thousand files, however large the set and however often it grows.
MAX_UPDATES = 1000  # each adds an index, and small tars
TARS_OF_ONE_SIZE = 1000  # after which they are twice as large


@dataclass(frozen=True)
class Part:
    """One video's samples."""

    key: str
    video: str  # its path, or its name where there is no file
    split: str
    samples: Callable[[], list[Sample]]


def write_tars(
    folder: Folder, split: str, first: int, samples: Iterator[Sample], max_bytes: float
) -> list[Row]:
    """Returns each sample's key, shard and members."""
    rows: list[Row] = []
    for number, opening in enumerate(samples, first):
        import webdataset  # it loads torch, which a run with nothing to write can do without

        name = f"{split}/{number:06d}.tar"
        with folder.create(name) as file, webdataset.TarWriter(file, mtime=0) as writer:
            written = 0
            for sample in chain([opening], samples):
                written += writer.write(sample)
                if written >= max_bytes * 2 ** (number // TARS_OF_ONE_SIZE):
                    break
        rows += [{"key": k, "shard": name, "members": found} for k, found in members_in(folder, name).items()]
    return rows


class ShardUpdate:
    def __init__(self, step: Step, parts: Mapping[str, Part]) -> None:
        self.step, self.parts, last = step, parts, step.previous
        self.old, self.damaged = None, []
        try:
            if last and last.record.off is None:
                self.old = Shards.of(step.store, last)
                self.damaged = damaged_tars(step.store, self.old, step.checked)
        except Damaged:
            step.tell("the index is damaged, so the shards are rebuilt.")
        if self.damaged:
            step.tell(f"{len(self.damaged)} tars are damaged or missing, so their samples are rebuilt.")
        rows = self.old.rows if self.old else []
        lost = {row["part"] for row in rows if row["shard"] in self.damaged}
        self.manifest: Manifest = {
            video: entry
            for video, entry in (last.manifest if last and self.old else {}).items()
            if video in parts and parts[video].key == entry.key and entry.key not in lost
            if entry.reason is None or not step.options.retry_failed
        }
        # A video that comes back revives its dead samples, so that no key stands twice in the tars.
        wanted = {part.key for part in parts.values()} - lost
        self.rows: list[Row] = [row | {"live": row["part"] in wanted} for row in rows]
        for video, count in Counter(row["video_id"] for row in self.rows if row["live"]).items():
            self.manifest[video] = Entry(parts[video].key, None, {"samples": count})
        for entry in self.manifest.values():
            step.tally.count(entry, computed=False)

    def needs_compacting(self) -> bool:
        if self.old and self.step.number - int(self.old.folder.path.rpartition("/")[2]) >= MAX_UPDATES:
            return True
        dead, everything = size_of(row for row in self.rows if not row["live"]), size_of(self.rows)
        return dead > 0 and (everything < SMALL_BYTES or dead > MAX_DEAD_SHARE * everything)

    def samples_of(self, video: str) -> list[Sample]:
        part, reason = self.parts[video], None
        try:
            samples = part.samples()
        except BadFile as error:
            samples, reason = [], str(error)
        self.manifest[video] = Entry(part.key, reason, {"samples": len(samples)})
        self.step.tally.count(self.manifest[video], computed=True)
        # With the part's key in it, a sample's key differs from that of the dead sample it replaces.
        return [{"__key__": f"{video}_{part.key[:8]}_{n:06d}", **sample} for n, sample in enumerate(samples)]

    def write(self) -> Folder:
        step, old, moving = self.step, self.old, []
        if old and not (self.damaged or self.needs_compacting()):
            folder = old.folder
        else:
            folder = (step.store.root / f"shards/{step.stage.name}").numbered(step.number)
            moving, self.rows = [row for row in self.rows if row["live"]], []
        listed = {row["shard"] for row in self.rows}
        newest_index = index_name(step.previous.record.number if step.previous else 0)
        for name in folder.sizes():  # what a run that was cut short has left
            is_stray_tar = name.endswith(".tar") and name not in listed
            if is_stray_tar or (name.startswith("index-") and name > newest_index):
                folder.fs.rm_file(f"{folder.path}/{name}")

        for split in SPLITS:
            new = [v for v in sorted(self.parts) if v not in self.manifest and self.parts[v].split == split]
            copied = ({"__key__": r["key"], **old.raw(r)} for r in moving if old and r["split"] == split)
            samples = chain(copied, chain.from_iterable(map(self.samples_of, step.track(new, len(new)))))
            first = len({row["shard"] for row in self.rows if row["split"] == split})
            for row in write_tars(folder, split, first, samples, step.settings.shards.max_megabytes * 1e6):
                video = row["key"].partition("_")[0]
                self.rows.append(
                    row | {"video_id": video, "split": split, "part": self.parts[video].key, "live": True}
                )
        return folder


def update_shards(step: Step, parts: Mapping[str, Part], about: dict[str, Any], extra: Summary) -> Outcome:
    """`about` goes into the index: what a model trained on these shards must know of them."""
    update = ShardUpdate(step, parts)
    folder, rows, manifest = update.write(), update.rows, dict(sorted(update.manifest.items()))
    for row in rows:
        if row["live"]:
            row["video"] = parts[row["video_id"]].video

    for tar in {row["shard"] for row in rows}:
        step.checked.trust(f"{step.store.locate(folder)}/{tar}")

    def summarize(state: Folder) -> Summary:
        folder.write_rows(
            rows, INDEX_SCHEMA.with_metadata({"about": json.dumps(about)}), index_name(step.number)
        )
        state.write_json(INDEX_CHECKSUM, folder.checksum(index_name(step.number)))
        live = Counter(row["split"] for row in rows if row["live"])
        counts = {f"{split} samples": live[split] for split in SPLITS} | {
            "dead samples": len(rows) - total(manifest, "samples"),
            "tars": len({row["shard"] for row in rows}),
            "megabytes": round(size_of(rows) / 1e6, 1),
        }
        return Summary(counts | extra.metadata, extra.notes)

    version = digest([(entry.key, entry.reason) for entry in manifest.values()], about)
    return Outcome(
        manifest,
        summarize,
        version,
        folder,
        changed=not update.old or update.old.folder != folder or rows != update.old.rows,
    )
