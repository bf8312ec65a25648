"""What happens to a leaf in its lane: one file a stage."""
