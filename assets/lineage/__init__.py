"""Explains a result from the store alone, so that it outlives Dagster's history."""
