"""Git, worktrees, child processes, the sandbox and the gates."""
