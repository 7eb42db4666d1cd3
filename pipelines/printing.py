"""Text for the terminal. Users' text is printed as it is, but for control characters."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len

FAILURES_SHOWN = 20


def visible(text: object) -> str:
    """A file name or a subtitle could otherwise move the cursor or recolour the terminal."""
    return re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], str(text)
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


def report_text(model: str, report: dict[str, Any]) -> str:
    lines = [f"{model} report"]
    if report["test"]:
        scores = {"model": report["test"]} | {f"baseline: {n}": s for n, s in report["baselines"].items()}
        rows = [[name, *(f"{value:.1f}" for value in row.values())] for name, row in scores.items()]
        counts = ", ".join(f"{name} {count}" for name, count in report["samples"].items())
        lines += [
            as_columns([["", *report["test"]], *rows]),
            f"Test set: {counts}. Truth: {report['truth']}.",
        ]
    return "\n".join([*lines, *([visible(report["message"])] if "message" in report else [])])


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
