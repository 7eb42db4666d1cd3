"""Plain PyTorch. Nothing here knows of Dagster or the store."""
