"""Where issues live and changes land: GitHub, or files and a local branch."""
