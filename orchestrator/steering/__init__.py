"""What a person can do to a leaf in an open run, from the command line or in a comment, and how a run hears of it."""
