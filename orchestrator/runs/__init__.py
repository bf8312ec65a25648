"""What the commands, the pipeline and the merge loop share: a run's context, its store, and the word of git and forge.

It cannot be named `run`, since importing it would replace the public function `orchestrator.run`.
"""
