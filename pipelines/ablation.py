"""The job that trains every variant of the grounding paper on the same shards, and writes the table."""

from typing import Any

import dagster as dg

from showtell.assets.dagster_asset import ProjectResource, as_metadata
from showtell.assets.store.folder import Row
from showtell.assets.store.keys import digest
from showtell.models.grounding.paper.published import PUBLISHED, TITLES
from showtell.models.options import PaperVariant
from showtell.pipelines.trials import as_markdown, run_trial, update_shards_of

DATA_SETS = {"tacos": "TACoS", "activitynet": "ActivityNet"}
OTHER_METRICS = ("R1@0.3", "R1@0.5", "R1@0.7", "R5@0.5")
TABLE_OP = "write_table"


def table_row(variant: PaperVariant, preset: str, scores: dict[str, float]) -> Row:
    """Under a benchmark's preset, its published figures. On other data, both benchmarks' for scale."""
    row: Row = {"variant": TITLES[variant], "grounding.model": variant}
    if preset in PUBLISHED:
        for metric, published in PUBLISHED[preset][variant].items():
            row |= {metric: scores[metric], f"published {metric}": published}
        return row
    row |= {metric: scores[metric] for metric in OTHER_METRICS}
    return row | {
        f"published R1@0.5 on {name}": PUBLISHED[key][variant]["R1@0.5"] for key, name in DATA_SETS.items()
    }


@dg.op
def update_shards(context: dg.OpExecutionContext, project: ProjectResource) -> int:
    return update_shards_of(context, project, "grounding")


def variant_op(variant: PaperVariant) -> dg.OpDefinition:
    @dg.op(name=f"train_{variant}", description=TITLES[variant])
    def train(context: dg.OpExecutionContext, project: ProjectResource, shards: int) -> dict[str, Any]:
        report = run_trial(context, project, "grounding", shards, {"grounding.model": variant})
        with project.at_work(context.run.run_id, "training") as opened:
            return table_row(variant, opened.settings.preset, report["test"]) | {"report": report["name"]}

    return train


@dg.op(name=TABLE_OP)
def write_table(
    context: dg.OpExecutionContext, project: ProjectResource, rows: list[dict[str, Any]]
) -> dict[str, Any]:
    rows = sorted(rows, key=lambda row: list(TITLES).index(row["grounding.model"]))
    with project.at_work(context.run.run_id, "training") as opened:
        folder = opened.store.root / f"ablations/{digest(rows)}"
        folder.write_json("table.json", rows)
        folder.write("table.md", as_markdown(rows).encode())
    shown = {"table": as_metadata(opened.store, rows), "path": dg.MetadataValue.path(folder.address)}
    context.log_event(dg.AssetMaterialization("grounding_ablation", metadata=shown))
    return {"rows": rows, "path": f"{folder.address}/table.md"}


@dg.job(
    description="Trains the grounding paper's six variants as experiments, and writes their table.",
    executor_def=dg.in_process_executor,
)
def grounding_ablation() -> None:
    shards = update_shards()
    write_table([variant_op(variant)(shards) for variant in TITLES])
