"""The one place that has the version. Each release takes a new one, so that a worker can tell it from its own."""

VERSION = "0.3.0"
