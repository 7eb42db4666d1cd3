"""Runs a stage's videos on a Ray cluster. docs/scaling.md explains it."""
