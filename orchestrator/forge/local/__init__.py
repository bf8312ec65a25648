"""The forge without a server: issues are files in a folder."""
