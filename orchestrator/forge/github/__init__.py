"""GitHub: issues with native links, and one pull request a leaf under the repository's rules."""
