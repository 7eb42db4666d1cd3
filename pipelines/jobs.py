import dagster as dg

from showtell.assets.graph import INGEST, TRAINING

update_everything = dg.define_asset_job(
    "update_everything", description="Brings every asset up to date, doing only what is new."
)
ingest = dg.define_asset_job(
    "ingest",
    [dg.AssetKey(stage.name) for stage in INGEST],
    description="From the videos folder to the shards. The sensor starts it.",
)
retrain = dg.define_asset_job(
    "retrain",
    [dg.AssetKey(stage.name) for stage in TRAINING],
    description="From the shards to the reports. The schedule starts it. Its launchpad takes experiments.",
)
