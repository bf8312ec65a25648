"""What people read: terminal output, reports and the text that we post."""
