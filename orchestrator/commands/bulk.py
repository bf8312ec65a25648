"""The bulk that landed leaves leave in the state folder: transcripts, and gates' results test by test.

Their records, costs, proofs, findings, agents' answers and gates' verdicts stay.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.core.disk import remove
from orchestrator.engine.journal import Journal, Step, encode
from orchestrator.engine.transcript import Transcript
from orchestrator.runs.store import Store, epics, run_name
from orchestrator.steps.gate_steps import GateSteps

# The end of a red gate's output says what failed.
_OUTPUT_CHARS = 2000
_OBJECT_ID = re.compile(r'"([0-9a-f]{40,64})"')


@dataclass(frozen=True)
class Bulk:
    transcripts: list[Path]
    gate_runs: list[Step]


def find_bulk(journal: Journal, before: float = math.inf) -> Bulk:
    """That of landed leaves, and of the checks of their targets, from steps that began before this time."""
    steps = []
    for epic in epics(journal):
        records = Store(journal, epic).all().values()
        if landed := {record.id for record in records if record.state == "landed" and record.settled}:
            steps += [step for step in journal.steps(run_name(epic)) if step.leaf is None or step.leaf in landed]
    steps = [step for step in steps if step.started < before]
    paths = (Transcript.of(journal.state_dir, step).path for step in steps)
    gate_runs = [step for step in steps if _is_bulky_gate_run(journal, step)]
    return Bulk([path for path in paths if path.exists()], gate_runs)


def remove_bulk(journal: Journal, gates: GateSteps, before: float = math.inf) -> bool:
    """False, and nothing is removed, while another process runs: it may count on what gates have found."""
    with journal.db.transaction():
        if journal.has_other_writers():
            return False
        bulk = find_bulk(journal, before)
        for step in bulk.gate_runs:
            shortened = encode(_shortened(journal.decode(step.result or "null", object)))
            journal.db.rows("UPDATE steps SET result = ? WHERE id = ?", shortened, step.id)
        # A shortened result is for people. If its tree ever matters again, the gates run again.
        journal.retire(bulk.gate_runs)
        gates.forget_all_but(_trees_in_use(journal))
    for path in bulk.transcripts:
        path.unlink(missing_ok=True)
    for folder in {path.parent for path in bulk.transcripts}:
        if not any(folder.iterdir()):
            remove(folder)
    journal.db.rows("VACUUM")
    journal.db.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    return True


def _trees_in_use(journal: Journal) -> set[str]:
    """Those that the remaining runs of gates were made on, or compared with."""
    sql = "SELECT inputs, result FROM steps WHERE key IS NOT NULL AND role IS NULL AND status = 'done'"
    runs = (row for row in journal.db.rows(sql) if _are_gate_results(journal.decode(row["result"], object)))
    return {tree for row in runs for tree in _OBJECT_ID.findall(row["inputs"])}


def _is_bulky_gate_run(journal: Journal, step: Step) -> bool:
    if step.role or step.status != "done" or not step.result:
        return False
    result = journal.decode(step.result, object)
    return _are_gate_results(result) and (step.key is not None or _shortened(result) != result)


def _are_gate_results(result: object) -> bool:
    results = result if isinstance(result, list) else [result]
    return bool(results) and all(isinstance(each, dict) and {"command", "passed"} <= each.keys() for each in results)


def _shortened(result: Any) -> Any:
    if isinstance(result, list):
        return [_shortened(each) for each in result]
    return result | {"tests": None, "output": result["output"][-_OUTPUT_CHARS:]}
