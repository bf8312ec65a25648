"""Pure planning: issue text, the epic's graph, footprints and the scheduler. No I/O, clock or unseeded chance."""
