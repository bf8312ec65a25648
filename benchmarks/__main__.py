"""`make bench`. Each benchmark has a process of its own, so that none warms or weighs on another."""

import subprocess
import sys

NAMES = ("schedule", "landing", "stacking", "planning", "speed", "bus", "caching", "verify_cost", "audit", "workers")

for name in (*NAMES, "review_cost", "later_commits", "comparison", "state_size", "github_requests", "serving"):
    print(f"\n== python -m benchmarks.{name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
