"""What a file's path says, and which paths a pattern matches."""
