"""Landing through pull requests, the same on every forge. A forge takes part through `adapter.py`."""
