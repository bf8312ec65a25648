"""The journal, leases, budget and executors. Knows no flow."""
