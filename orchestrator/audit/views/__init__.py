"""What an audit and a verification say: in the terminal, in files and in issues."""
