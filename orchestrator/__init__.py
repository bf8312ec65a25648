"""Has coding agents resolve the leaves of an epic in parallel, and lands them one at a time."""
