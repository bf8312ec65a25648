"""A run's context and store, its opening, and who is blamed for a failure."""
