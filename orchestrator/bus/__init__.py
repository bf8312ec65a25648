"""The Gaia bus. It coordinates, and grants nothing."""
