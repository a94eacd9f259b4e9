"""Decide which vertex of the old model is which of the new. docs/architecture.md explains the steps.

All of this is heuristic. It only chooses what is compared with what, so a poor pairing gives a
longer report, never a false "same".
"""
