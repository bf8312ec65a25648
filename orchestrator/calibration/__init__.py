"""`calibrate`: measures authors and review on the past fixes of a repository. Read `flow` first."""
