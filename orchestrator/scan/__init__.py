"""Deterministic debt rules, their baseline, and SARIF."""
