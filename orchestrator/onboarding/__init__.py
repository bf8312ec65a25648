"""Reads a repository's set-up and checks from its files, and runs nothing. `doctor` then tries what was read.

`workflows` lists what CI runs, `expansion` follows each command down to single tools, and `proposal` makes the gates.
"""
