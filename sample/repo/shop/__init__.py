"""A very small shop, with real bugs."""
