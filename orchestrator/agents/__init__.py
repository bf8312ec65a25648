"""Typed calls to models, with retries, on any back end."""
