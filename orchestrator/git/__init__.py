"""Git: objects, refs, settings, diffs, LFS and submodules."""
