"""`serve`: which epics to run, and when. Each run is what `wave` does."""
