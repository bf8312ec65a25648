"""The merge loop: it lands leaves one at a time, and closes their issues. `flow.py` tells the whole story."""
