"""What each step does: ask an agent in a worktree, commit, run gates."""
