"""The coordinator of a run, and its lanes."""
