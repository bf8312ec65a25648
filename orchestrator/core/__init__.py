"""Settings, errors, shared types and redaction. Imports nothing else of ours."""
