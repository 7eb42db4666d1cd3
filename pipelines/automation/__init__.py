"""What keeps a project current while `dagster dev` runs."""
