"""A real Gitea server for tests, and a `World` on it."""
