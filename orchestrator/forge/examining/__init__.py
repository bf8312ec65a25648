"""The checks before a run. A forge gives facts, and one pure function says which of them would stop a landing."""
