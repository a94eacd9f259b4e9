"""Folders as Hugging Face lays them out: weights in one file or in shards, and their configuration."""
