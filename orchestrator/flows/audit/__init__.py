"""`audit`: agents read a commit, skeptics judge what they find, and the root causes become an epic."""
