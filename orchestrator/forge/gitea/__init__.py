"""The forge on a Gitea server."""
