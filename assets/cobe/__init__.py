"""COBE's shards, checkpoint and report."""
