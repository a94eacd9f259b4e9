"""Language models, which are fed text. docs/running.md gives the method."""
