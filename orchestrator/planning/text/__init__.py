"""What the text of an issue says: its children, its blockers, its files and its size."""
