"""Ingest through `showtell run`, beside the plain recipe. Model loading is left out on both sides."""

import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from showtell.assets.project import Project
from showtell.assets.store.state import total
from tests.benchmarks.inputs import FOLDER, Library, c3d_weights, kitchen
from tests.benchmarks.measure import SHOWTELL, measure, print_table

# The recipe's own choices. Its clips are consecutive frames, so ours are at 30 fps.
SETTINGS = {"detector.model": "facebook/detr-resnet-50", "detector.short_side": 480, "narration.asr": "off"}
SETTINGS |= {"pseudo_boxes.threshold": 0.7, "pseudo_boxes.window_s": 2.0, "c3d.fps": 30, "c3d.stride": 16}
# For each of the recipe's stages, all of our assets that it takes to do the same.
WORK = {
    "frames": ("videos", "frames"),
    "pseudo_boxes": ("narration", "narration_matches", "detections", "pseudo_boxes"),
    "c3d_features": ("c3d_features",),
}
ASSETS = ("pseudo_boxes", "c3d_features", "frame_features", "word_embeddings")
KINDS = [(360, "H.264"), (360, "AV1"), (1080, "H.264"), (1080, "AV1")]
LIBRARIES = {
    "small": [Library(1, 8, *kind) for kind in KINDS] + [Library(16, 2, *KINDS[0])],
    "large": [Library(*size, *kind) for size in [(1, 1200), (300, 4)] for kind in KINDS],
}
SAMPLE_S = {"small": 8, "large": 60}  # of each library, for the recipe, which is slower than real time
WITHOUT_NVDEC = (
    "from showtell.assets.videos import nvdec; from showtell.pipelines import cli; "
    "nvdec.SESSIONS = 0; cli.main()"
)
DECODERS = {"The cores": [sys.executable, "-c", WITHOUT_NVDEC], "NVDEC and the cores": [SHOWTELL]}


def run_showtell(videos, options):
    settings = SETTINGS | {"c3d.weights": c3d_weights(), "precision": options.precision}
    with tempfile.TemporaryDirectory(dir=FOLDER) as project:
        command = [SHOWTELL, "run", videos, "--project", project, "--json"]
        command += [f"--set={key}={value}" for key, value in settings.items()]
        run = measure(*command, *(f"--select={asset}" for asset in ASSETS))
        assert not any(tally["failed"] for tally in run.json.values()), run.output
        tables = {name: measure(SHOWTELL, "table", name, "--project", project) for name in WORK}
        sizes = {asset: stored_bytes(project, asset) for asset in run.json}
    return run, {name: len(table.output.splitlines()) for name, table in tables.items()}, sizes


def stored_bytes(project, asset):
    return total(Project.open(Path(project)).store.require(asset).manifest, "bytes")


def run_recipe(videos, options):
    """Its seconds by stage, its counts and its peak. The result is kept, for --resume."""
    kept = FOLDER / "recipe" / f"{videos[0].parent.name}-{videos[0].stem}-{len(videos)}.json"
    if not (options.resume and kept.exists()):
        run = measure(sys.executable, options.recipe, *videos)
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps(run.json | {"peak_mib": run.peak_mib}))
    return json.loads(kept.read_text())


def seconds_by_work(run):
    return {work: sum(run.json[asset]["seconds"] for asset in assets) for work, assets in WORK.items()}


def recipe(options):
    """The transcribed kitchen videos."""
    plain = [run_recipe([video], options) for video in sorted(kitchen().glob("*.webm"))]
    run, counts, sizes = run_showtell(kitchen(), options)
    theirs, ours = sum((Counter(one["seconds"]) for one in plain), Counter()), seconds_by_work(run)
    their_counts = [sum(one.get(name, 0) for one in plain) for name in ("frames", "boxes", "clips")]
    rows = [
        (work, theirs[work], ours[work], theirs[work] / ours[work], f"{count}, {counts[work]}")
        for work, count in zip(WORK, their_counts, strict=True)
    ]
    both = [sum(seconds.values()) for seconds in (theirs, ours)]
    rows.append(("all three", *both, both[0] / both[1], ""))
    print_table(["Work", "Recipe, s", "showtell, s", "Times faster", "Frames, boxes or clips of each"], rows)
    print(f"\nPeak MiB: recipe {max(one['peak_mib'] for one in plain):.0f}, showtell {run.peak_mib:.0f}.")
    print(f"The whole command: {run.seconds:.1f} s, {run.cpu_seconds:.1f} CPU s.")
    minutes = counts["frames"] / 60
    print_table(
        ["Asset", "Seconds for a minute of video", "Bytes for a minute", "Loading, s"],
        (
            (asset, tally["seconds"] / minutes, sizes[asset] / minutes, float(tally["load_seconds"]))
            for asset, tally in run.json.items()
            if tally["computed"]
        ),
    )


def library_row(library, options):
    sample_s = SAMPLE_S[options.size]
    seconds = min(library.seconds, sample_s)
    sample = Library(min(library.count, sample_s // seconds), seconds, library.height, library.codec)
    plain = run_recipe(sorted(sample.folder().glob("*.mp4")), options)
    run, _, _ = run_showtell(library.folder(), options)
    their_minutes, minutes = (one.count * one.seconds / 60 for one in (sample, library))
    pairs = [
        (plain["seconds"][work] / their_minutes, ours / minutes)
        for work, ours in seconds_by_work(run).items()
    ]
    faster = sum(theirs for theirs, _ in pairs) / sum(ours for _, ours in pairs)
    features = run.json["frame_features"]["seconds"] / minutes
    peaks = f"{run.peak_mib:,.0f} ({plain['peak_mib']:,.0f})"
    return library, *(f"{ours:.1f} ({theirs:.1f})" for theirs, ours in pairs), faster, features, peaks


def libraries(options):
    """Seconds for a minute of video, with the recipe's in brackets."""
    header = ["Videos", *WORK, "Times faster", "frame_features", "Peak MiB"]
    print_table(header, (library_row(library, options) for library in LIBRARIES[options.size]))


def c3d_network(_):
    """C3D on clips that are already on the device."""
    import torch

    from showtell.assets.c3d_features.extract import GPU_BATCH
    from showtell.models.c3d import ClipEncoder, read_published
    from showtell.models.devices import Compute, choose_compute

    best = choose_compute("auto", "auto")
    if best.device == "cpu":
        print("There is no GPU.")
        return

    @torch.inference_mode()
    def clips_per_s(compute, compile_after):
        encoder = ClipEncoder(read_published(c3d_weights()), compute, compile_after)
        batch = torch.randint(0, 256, (GPU_BATCH, 16, 112, 112, 3), dtype=torch.uint8, device=compute.device)
        for size in (GPU_BATCH - 1, GPU_BATCH):  # as in a run, it is compiled for any size of batch
            encoder.run(batch[:size]).cpu()
        began_s = time.perf_counter()
        torch.cat([encoder.run(batch) for _ in range(100)]).cpu()
        return 100 * GPU_BATCH / (time.perf_counter() - began_s)

    ways = [(Compute(best.device, "float32"), sys.maxsize), (best, sys.maxsize), (best, 0)]
    rows = ((compute.precision, after == 0, clips_per_s(compute, after)) for compute, after in ways)
    print_table([torch.cuda.get_device_name(), "Compiled", "Clips/s"], rows)


def frames_per_s(library, program):
    with tempfile.TemporaryDirectory(dir=FOLDER) as project:
        command = [*program, "run", library.folder(), "--project", project, "--json", "--select=c3d_features"]
        run = measure(*command, f"--set=c3d.weights={c3d_weights()}", "--set=c3d.fps=30")
    return 30 * library.count * library.seconds / run.json["c3d_features"]["seconds"]


def c3d_from_files(_):
    """Videos long enough for NVDEC, and enough of them to fill it and the cores at once."""
    if not shutil.which("nvidia-smi"):
        print("There is no GPU.")
        return
    library = Library(232, 58, 360, "H.264")
    rows = ((decoders, frames_per_s(library, program)) for decoders, program in DECODERS.items())
    print_table([f"Decoders, on {library}", "Frames/s"], rows)
