"""Back ends that are programs of their own, started in the worktree."""
