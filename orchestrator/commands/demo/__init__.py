"""The sample repository that `demo` works on."""
