"""Where issues live and changes land: GitHub, Gitea, or files and a local branch."""
