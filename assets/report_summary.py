"""What Dagster shows of a report."""

from typing import Any

from showtell.assets.examples import EXAMPLES
from showtell.assets.fitting import CURVES
from showtell.assets.stage import Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder

REPORT, PAGE = "report.json", "report.html"
VIDEOS_SHOWN = 1000  # each run's event holds them


def score_rows(report: dict[str, Any]) -> list[dict[str, Any]]:
    previous = report.get("previous", {})
    return [
        {"metric": metric, "score": score, "95% interval": span(*report["intervals"].get(metric, [None] * 2))}
        | {name: scores[metric] for name, scores in report["baselines"].items()}
        | (
            {"previous checkpoint": previous["test"][metric], "difference": pair["difference"]}
            | {"its 95% interval": span(pair["low"], pair["high"])}
            if (pair := previous.get("paired", {}).get(metric))
            else {}
        )
        for metric, score in report["test"].items()
    ]


def span(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{low:.1f} to {high:.1f}"


def lineage_shown(lineage: dict[str, Any]) -> dict[str, Any]:
    videos = [
        {"video": path, "split": split, "narration": lineage["narration"].get(path, "")}
        for split in ("test", "val", "train")
        for path in lineage["videos"][split]
    ]
    title = "videos" if len(videos) <= VIDEOS_SHOWN else f"the first {VIDEOS_SHOWN} of {len(videos)} videos"
    return {
        "checkpoint": lineage["checkpoint"]["path"],
        "shards": f"{lineage['shards']['path']}/{lineage['shards']['index']}",
        "seed": str(lineage["seed"]),
        "code": "; ".join(lineage["code"]),
        "weights": [{"weights": name, "revision": revision} for name, revision in lineage["weights"].items()],
        title: videos[:VIDEOS_SHOWN],
        "all settings": {"json": lineage["settings"]},
        "libraries": {"json": lineage["libraries"]},
    }


def summarize_report(step: Step, result: Folder) -> Summary:
    report = result.read_json(REPORT)
    shown = report["test"] | {
        "truth": report["truth"],
        "page": {"path": f"{step.store.locate(result)}/{PAGE}"},
    }
    shown |= {f"test {name}": count for name, count in report["samples"].items()}
    shown |= {"scores": score_rows(report)} if report["test"] else {}
    shown |= {"by kind of context": report["by_kind"]} if report.get("by_kind") else {}
    shown |= {"changes": "; ".join(report["changes"])} if report["changes"] else {}
    if message := report.get("previous", {}).get("message"):
        shown["previous checkpoint"] = f"Not scored. {message}"
    shown |= {
        name.split(".")[0]: step.picture(result, name) for name in (EXAMPLES, CURVES) if result.has(name)
    }
    return Summary(
        shown | lineage_shown(report["lineage"]), [report["message"]] if "message" in report else []
    )
