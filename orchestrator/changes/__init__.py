"""A leaf's change outside the journal: its branch, its pull request, its issue and the worktree kept for a person."""
