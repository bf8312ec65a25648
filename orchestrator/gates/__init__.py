"""Runs the user's checks on a commit, and reads their reports."""
