"""The command line: one small module a command. Heavy imports are lazy."""
