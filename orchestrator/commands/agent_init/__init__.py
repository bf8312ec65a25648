"""`init --agent`: an agent proposes set-up, gates and services, and code runs the proposal before it is written."""
