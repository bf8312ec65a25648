"""Child processes, and the sandbox that contains what a model wrote."""
