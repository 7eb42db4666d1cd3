"""What is checked of the assets. Each is a Dagster asset check."""
