"""Adapters for Gaia's sibling projects."""
