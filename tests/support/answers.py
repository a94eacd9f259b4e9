"""The reference corpus's table of right answers."""

TOPICS = ("defaults", "gate", "rewrite", "checkpoint", "mobile", "conversion", "trial", "adapter", "language")
