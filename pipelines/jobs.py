from typing import Any

import dagster as dg

from showtell.assets.graph import INGEST, STAGES, TRAINING

JOB_TAG = "showtell/job"  # tells our runs from those of another project's job of the same name
STAGES_OF_JOB = {"update_everything": STAGES, "ingest": INGEST, "retrain": TRAINING}


def define_job(name: str, description: str) -> Any:  # Dagster does not export the type
    assets = [dg.AssetKey(stage.name) for stage in STAGES_OF_JOB[name]]
    return dg.define_asset_job(
        name,
        assets,
        description=description,
        run_tags={JOB_TAG: name},
        # A process for each step would import torch and load the models again each time.
        executor_def=dg.in_process_executor,
    )


update_everything = define_job("update_everything", "Brings every asset up to date, doing only what is new.")
ingest = define_job(
    "ingest", "From the videos folder to the shards and the search indexes. The sensor starts it."
)
retrain = define_job(
    "retrain", "From the shards to the reports. The schedule starts it. Its launchpad takes experiments."
)
