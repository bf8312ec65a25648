"""Worktrees, their set-up, and the edits that are made in them."""
