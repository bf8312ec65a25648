"""`make bench`. Each benchmark has a process of its own, so that none warms or weighs on another."""

import subprocess
import sys
import time

NAMES = ("schedule", "landing", "stacking", "planning", "speed", "bus", "caching", "verify_cost", "audit", "workers")

failed = []
for name in (*NAMES, "review_cost", "later_commits", "comparison", "state_size", "github_requests", "serving"):
    print(f"\n== python -m benchmarks.{name}", flush=True)
    began = time.monotonic()
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
    print(f"That took {time.monotonic() - began:.0f} s.", flush=True)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
