"""The journal's formats. `formats.py` lists the migrations, and each that is Python code has a file beside it."""
