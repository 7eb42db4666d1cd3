"""Lineage, for the terminal."""

from collections import Counter
from typing import Any

from showtell.pipelines.printing import as_columns, assignments, comparison, headline, visible

VIDEOS_NAMED = 10


def score_of(result: dict[str, Any]) -> str:
    metric = headline(result["test"])
    return f"{metric} {result['test'][metric]:.1f}" if result["test"] else ""


def title_of(result: dict[str, Any]) -> str:
    experiment = f"experiment with {assignments(result['experiment'])}" if result["experiment"] else ""
    facts = ", ".join(filter(None, [result["time"], score_of(result), experiment]))
    return visible(f"{result['asset']} {result['name']} ({facts})")


def history_text(results: list[dict[str, Any]]) -> str:
    rows = [
        [r["name"], r["time"], r["version"][:8], score_of(r), assignments(r["experiment"])] for r in results
    ]
    return (
        as_columns([["name", "time", "version", "test", "experiment"], *rows])
        if rows
        else "There are none yet."
    )


def difference_text(found: dict[str, Any]) -> str:
    if not found["changes"]:
        return f"{title_of(found)} is the first that is kept."
    before = title_of(found["before"]) if found["before"] else "a result that is no longer kept"
    lines = [title_of(found), f"since {before}:", *(f"  {line}" for line in found["changes"])]
    lines += [comparison(found["previous"])] if found["previous"] else []
    return "\n".join(visible(line).replace("\n", "\\n") for line in lines)


def some_of(paths: list[str]) -> str:
    more = f" and {len(paths) - VIDEOS_NAMED} more (--json lists all)" if len(paths) > VIDEOS_NAMED else ""
    return f"{len(paths)}: {', '.join(paths[:VIDEOS_NAMED])}{more}" if paths else "0"


def lineage_text(found: dict[str, Any]) -> str:
    rows = [["checkpoint", found["checkpoint"]["path"]]] if "checkpoint" in found else []
    if shards := found.get("shards"):
        samples = ", ".join(f"{count} {split}" for split, count in shards["samples"].items())
        rows.append(["shards", f"{shards['path']}/{shards['index']} (samples: {samples})"])
    rows += [[f"{split} videos", some_of(paths)] for split, paths in found["videos"].items()]
    sources = Counter(
        "subtitle file" if s.startswith("subtitle file") else s for s in found["narration"].values()
    )
    rows += [["narration", f"{source}: {count}"] for source, count in sources.most_common()]
    rows += [["weights", f"{name} at {revision}"] for name, revision in found["weights"].items()]
    rows += [["seed", found["seed"]]] if found["seed"] is not None else []
    rows += [["code", code] for code in found["code"]]
    rows.append(["libraries", ", ".join(f"{n} {' and '.join(v)}" for n, v in found["libraries"].items())])
    rows += [["setting", f"{key} = {value!r}"] for key, value in found["settings"].items()]
    return f"{title_of(found)}\n{as_columns(rows)}"
