"""A run in retrospect: as one HTML file, served or saved, and as Markdown."""
