"""Times the planning of a run on a very large library to which 1% more videos have come.

Run: python -m tests.benchmarks.planning NEW_FOLDER [VIDEOS]

The folder is real: a name for each video and its subtitles, hard-linked to a few files. So are the
manifests, the ledger and the planning code. The hashes and the results are simulated: no video is worked on.
`videos` and `frames` have their true keys, and the other stages a copy of the manifest of `frames`.
`cobe_shards` writes its real index, for samples that have no bytes and no tar.
"""

import dataclasses
import io
import json
import os
import random
import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from showtell.assets import update as updating
from showtell.assets.cobe import samples as cobe_samples
from showtell.assets.graph import INGEST, stage_named
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.shards import writer
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import RunOptions, Step
from showtell.assets.store import checked, ledger
from showtell.assets.store.folder import ROWS_AT_ONCE
from showtell.assets.store.incremental import Refresher
from showtell.assets.store.keys import digest
from showtell.assets.store.state import MANIFEST, MANIFEST_SCHEMA, Entry
from showtell.assets.videos.library import FILES, FILES_SCHEMA, SCHEMA
from showtell.assets.videos.probe import probe
from showtell.assets.videos.sources import LocalSource
from showtell.pipelines.environment import prepare_environment
from tests.footage import write_video
from tests.projects import write_srt

KEYED, SUFFIXES = ("videos", "frames"), ("mp4", "en.vtt")
IN_A_FOLDER, LINKS_TO_A_FILE = 1000, 50_000
SAMPLES = 14  # for each video: the kitchen's rate of frames with a box, over 6.5 minutes
IN_A_TAR = 10_000


def add_videos(folder, numbers):
    for number in numbers:
        place = f"{folder}/videos/{number // IN_A_FOLDER:04d}"
        if number % IN_A_FOLDER == 0:
            Path(place).mkdir(parents=True, exist_ok=True)
        for suffix in SUFFIXES:
            original = f"{folder}/{number // LINKS_TO_A_FILE}.{suffix}"
            if number % LINKS_TO_A_FILE == 0:
                shutil.copy(folder / f"clip.{suffix}", original)
            os.link(original, f"{place}/{number:011d}.{suffix}")


def facts_of(folder, name):
    own = {"info": probe(folder / "clip.mp4").model_dump(mode="json")} if name == "videos" else {"frames": 3}
    return json.dumps({"seconds": 1.5, "bytes": 100_000, "by": "0123abcd"} | own)


def run_without_work(folder):
    """The real stages, to the end of their new states. New videos get a made-up hash and result."""
    prepare_environment()
    project, run = Project.open(folder := Path(folder)), updating.guarded_run
    facts = {name: facts_of(folder, name) for name in KEYED}

    def without_pictures(step):
        outcome = run(step)
        return dataclasses.replace(outcome, summarize=lambda _: Summary()) if step.inputs else outcome

    with (
        mock.patch.object(LocalSource, "content_id", lambda source, path: digest(path)),
        mock.patch.object(
            Refresher, "compute", lambda self, _, key, *more: Entry(key, None, facts[self.stage])
        ),
        mock.patch.object(updating, "guarded_run", without_pictures),
    ):
        for name in KEYED:
            began_s = time.process_time()
            _, tally = updating.update(project, stage_named(name), RunOptions())
            print(f"  {name}: {tally}, {time.process_time() - began_s:.1f} CPU s", flush=True)


def listed_without_tars(_, split, first, samples, max_bytes):
    for number, sample in enumerate(samples):
        members, offset = [], number % IN_A_TAR * 30_000
        for name in ("jpg", "json", "words.npy"):  # the checksums and sizes decide how the index compresses
            crc, size = random.getrandbits(32), random.getrandbits(13)
            members.append(
                {"name": name, "offset": (offset := offset + size + 1536), "size": size, "crc": crc}
            )
        yield {
            "key": sample["__key__"],
            "shard": f"{split}/{first + number // IN_A_TAR:06d}.tar",
            "members": members,
        }


def shard_without_pictures(folder, count):
    """The real stage and its checks, for the first `count` videos."""
    prepare_environment()
    project, stage = Project.open(Path(folder)), stage_named("cobe_shards")

    def update_some(step, parts, *more):
        return writer.update_shards(step, dict(islice(parts.items(), count)), *more)

    with (
        mock.patch.object(cobe_samples, "narrated_samples", lambda *_: [{}] * SAMPLES),
        mock.patch.object(cobe_samples, "update_shards", update_some),
        mock.patch.object(writer, "write_tars", listed_without_tars),
    ):
        # The option makes it look for work, although its inputs are the same.
        state, tally = updating.update(project, stage, RunOptions(retry_failed=True))
    assert all(check.run(project, state).passed for check in stage.checks if check.blocking)
    print(f"  {tally}, {state.record.metadata['train samples']:,} samples", flush=True)


def write_library(folder, state, ids):
    """As `videos` would have, column by column."""
    count, names = len(ids), pa.array([f"{n // IN_A_FOLDER:04d}/{n:011d}" for n in range(len(ids))])
    paths, files = {suffix: pc.binary_join_element_wise(names, suffix, ".") for suffix in SUFFIXES}, []
    for suffix in SUFFIXES:
        stats = [(folder / f"{n}.{suffix}").stat() for n in range(-(-count // LINKS_TO_A_FILE))]
        columns = np.repeat([(s.st_size, s.st_mtime_ns) for s in stats], LINKS_TO_A_FILE, axis=0)[:count].T
        hashes, is_video = ids if suffix == "mp4" else pc.utf8_reverse(ids), pa.repeat(suffix == "mp4", count)
        files.append(pa.table([paths[suffix], *columns, hashes, is_video], schema=FILES_SCHEMA))
    state.write_tables(files, FILES_SCHEMA, FILES)
    rows = {"id": ids, "video": paths["mp4"], "subtitles": paths["en.vtt"], "bytes": files[0]["size"]}
    alike = {"duration_s": 3.0, "width": 128, "height": 96, "split": "train"}
    state.write_tables([pa.table(rows | {k: pa.repeat(v, count) for k, v in alike.items()}, SCHEMA)], SCHEMA)
    return pa.chunked_array(
        [pc.binary_join_element_wise(*pair, ":") for pair in (("id", ids), ("path", paths["mp4"]))]
    )


def write_state(project, stage, manifest, more):
    def write(state, _):
        state.write(MANIFEST, manifest)
        more(state)

    with (
        mock.patch.object(updating, "guarded_run", lambda step: Outcome({}, lambda _: Summary())),
        mock.patch.object(updating, "write_manifest", write),
    ):
        updating.update(project, stage, RunOptions())


def write_store(folder, count):
    project = Project.open(folder := Path(folder))
    root, digits = project.store.root, np.random.default_rng(0).bytes(16 * count).hex()
    ids = [digits[start : start + 32] for start in range(0, len(digits), 32)]
    keys = items = sorted(ids)

    def library(state):
        subjects = write_library(folder, state, pa.array(ids))
        page = pa.table([subjects, pa.repeat("train", len(subjects))], schema=ledger.SCHEMA)
        for place in (root / f"{place}/000001" for place in ledger.PLACES):
            place.finish({"rows": place.write_tables([page], ledger.SCHEMA)})

    own_files = {"videos": library, "word_embeddings": lambda state: state.write_json("model.json", {})}
    simulated = (stage for stage in INGEST if stage.name != "cobe_shards")
    for stage in sorted(simulated, key=lambda stage: stage.name not in KEYED):
        if stage.name in KEYED:
            recipe, also = Step(project, stage, RunOptions()).recipe, [None] if stage.needs else []
            keys = [digest(recipe, key, *also) for key in keys]
            alike = pa.nulls(count, pa.string()), pa.repeat(facts_of(folder, stage.name), count)
            manifest = as_parquet(pa.table([items, keys, *alike], schema=MANIFEST_SCHEMA), ROWS_AT_ONCE)
            # The stamp of a result that is not there is 0, which takes one call to learn.
            paths = [project.store.result_path(stage.name, key) for key in sorted(keys)]
            stamps = [paths, pa.repeat(0, count), pa.repeat("\ndone.json\nrows.parquet", count)]
            stamps = as_parquet(
                pa.table(stamps, schema=checked.SCHEMA.with_metadata({"state": "1"})), checked.SHARE
            )
        write_state(project, stage, manifest, own_files.get(stage.name, lambda state: None))
        root.write(f"checked/{stage.name}.parquet", stamps)


def as_parquet(table, rows_at_once):
    pq.write_table(table, buffer := io.BytesIO(), row_group_size=rows_at_once, compression="zstd")
    return buffer.getvalue()


def measured(title, *command):
    """In a process of its own, for its peak memory. Gives what it printed."""
    began_s = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    seconds, cpu_s = time.perf_counter() - began_s, used.ru_utime + used.ru_stime
    print(f"{title}: {seconds:.1f} s, {cpu_s:.1f} CPU s, {used.ru_maxrss * 1024 / 1e9:.2f} GB", flush=True)
    return printed


def call(title, function, *arguments):
    script = f"from tests.benchmarks.planning import *; {function.__name__}(*{arguments!r})"
    print(measured(title, sys.executable, "-c", script), end="", flush=True)


def dry_run(folder, count):
    command = [Path(sys.executable).parent / "showtell", "run", "--dry-run", "--json", "--project", folder]
    plan = json.loads(measured("showtell run --dry-run", *command))
    assert plan["frames"]["videos"] == plan["pseudo_boxes"]["videos"] == count // 100, plan


def main(folder, count=1_200_000):
    folder, count = Path(folder).resolve(), int(count)
    write_srt(write_video(folder / "clip.mp4").with_suffix(".en.vtt"), (0, 2, "Cut the leek."))
    save_settings(folder, {"narration.asr": "off"})
    add_videos(folder, range(count + count // 100))
    call("Writing the simulated store", write_store, str(folder), count)
    call(
        "The first shards, without their pictures", shard_without_pictures, str(folder), count - count // 100
    )
    call("The shards with 1% more", shard_without_pictures, str(folder), count)
    dry_run(folder, count)
    call("The first two stages of the run, without their work", run_without_work, str(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
