"""Lenses and skeptics on the change between two commits."""
