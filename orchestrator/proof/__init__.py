"""What runs of the tests show of the change between two commits."""
