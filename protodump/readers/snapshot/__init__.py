"""Snapshots: a model as `dump --style json` writes it."""
