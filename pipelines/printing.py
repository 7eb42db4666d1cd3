"""Text for the terminal. Users' text is printed as it is, but for control characters."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len

FAILURES_SHOWN = 20


def visible(text: object) -> str:
    """A file name or a subtitle could otherwise move the cursor, recolour the terminal or reverse a line."""
    return re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]",
        lambda found: ascii(found[0])[1:-1],
        str(text),
    )


def as_columns(rows: Sequence[Sequence[object]]) -> str:
    cells = [[visible("" if cell is None else cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = (
        [c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True)] for row in cells
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def failure_lines(failures: Sequence[dict[str, Any]]) -> Iterable[str]:
    for row in failures[:FAILURES_SHOWN]:
        yield visible(f"Set aside at {row['stage']}: {row['video']}: {row['reason']}")
    if len(failures) > FAILURES_SHOWN:
        yield f"... and {len(failures) - FAILURES_SHOWN} more: see `showtell table failures`."


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{low:.1f} to {high:.1f}"


def kind_lines(by_kind: Sequence[dict[str, Any]], digits: int = 2) -> list[str]:
    rows = [[row["kind"], row["tuples"], row["boxes"], f"{row['mAP']:.{digits}f}"] for row in by_kind]
    return [as_columns([["context", "tuples", "boxes", "mAP"], *rows])] if rows else []


def report_text(model: str, report: dict[str, Any]) -> str:
    lines = [f"{model} report"]
    if experiment := report.get("experiment"):
        lines[0] += visible(
            f" of the experiment {experiment['name']} ({assignments(experiment['settings'])})"
        )
    previous = report.get("previous", {})
    if metrics := list(report["test"]):

        def row(name: str, scores: dict[str, float]) -> list[str]:
            return [name, *(f"{scores[metric]:.1f}" for metric in metrics)]

        rows = [["", *metrics], row("model", report["test"])]
        if intervals := report.get("intervals"):
            rows += [
                row(f"  95% interval, {end}", {m: intervals[m][i] for m in metrics})
                for i, end in enumerate(("from", "to"))
            ]
        rows += [row(f"baseline: {name}", scores) for name, scores in report["baselines"].items()]
        rows += [row("previous checkpoint", previous["test"])] if "test" in previous else []
        counts = ", ".join(f"{name} {count}" for name, count in report["samples"].items())
        lines += [as_columns(rows), *kind_lines(report.get("by_kind", ()), digits=1)]
        lines += [visible(f"Test set: {counts}. Truth: {report['truth']}.")]
    lines += [visible(comparison(previous))] if previous else []
    lines += [visible(report["message"])] if "message" in report else []
    return "\n".join(lines + ([visible(f"Page: {report['page']}")] if "page" in report else []))


def assignments(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def headline(scores: dict[str, Any]) -> str:
    return "R1@0.5" if "R1@0.5" in scores else "mAP"


def comparison(previous: dict[str, Any]) -> str:
    if "message" in previous:
        return f"The previous checkpoint was not scored. {previous['message']}"
    metric = headline(previous["paired"])
    pair = previous["paired"][metric]
    rival = f"the previous checkpoint ({previous['checkpoint'][:8]})"
    within = f" (95% interval {interval(pair['low'], pair['high'])})" if pair["low"] is not None else ""
    return f"Against {rival} on the same test set: {metric} {pair['difference']:+.1f}{within}."


def garbage_text(freed: dict[str, Any]) -> str:
    if not freed["assets"]:
        return "There is nothing to free. Every report is kept unless you give --keep or --drop-experiments."
    rows = [[name, row["files"], f"{row['bytes'] / 1e6:.1f}"] for name, row in freed["assets"].items()]
    size = f"{freed['bytes'] / 1e6:.1f} MB"
    reports = [f"Reports that go with it: {', '.join(freed['reports'])}."] if freed["reports"] else []
    verdict = f"Freed {size}." if freed["deleted"] else f"With --delete this would free {size}."
    return "\n".join([as_columns([["asset", "files", "MB"], *rows]), *reports, verdict])


def plan_text(plan: dict[str, dict[str, Any]]) -> str:
    def sizes(seconds: int | None, size: int | None) -> list[str]:
        return ["?", "?"] if seconds is None or size is None else [f"{seconds / 60:.1f}", f"{size / 1e6:.1f}"]

    costs = {name: (row["estimated_seconds"], row["estimated_bytes"]) for name, row in plan.items()}
    rows = [
        [name, row["state"], row["videos"], *sizes(*costs[name]), row["why"]] for name, row in plan.items()
    ]
    sums = sizes(*(sum(filter(None, column)) for column in zip(*costs.values(), strict=True)))
    header = ["asset", "state", "videos, at most", "minutes", "MB", "why"]
    return as_columns([header, *rows, ["in all, roughly", "", "", *sums, ""]])
