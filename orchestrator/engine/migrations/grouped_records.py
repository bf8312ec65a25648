"""Format 2 to 3: a leaf's fields go into groups, its booleans become typed values, and a `--budget` gets its own fact.

A boolean that its state gave no meaning to was left over from an earlier state, and is dropped.
"""

import json
import sqlite3
from typing import Any

Json = dict[str, Any]

_GROUPS = {
    "claim": ("owner", "lane", "lease"),
    "said": ("questions", "assumptions", "declined", "already_done"),
    "review": ("findings", "owed", "proof"),
    "queue": ("ready_at", "proposed", "repair", "repairs_used"),
    "on_target": ("commit", "written_at", "reverted_by", "deferred"),
    "stop": ("next", "redo", "holds", "transcript", "worktree"),
    "steering": ("approved", "restart", "replayed", "note", "models"),
}
_BOOLEANS = (
    "merging", "awaits_approval", "dropped", "released", "gone", "left_closed", "reopened", "restored", "settled",
)  # fmt: skip


def group_records(connection: sqlite3.Connection) -> None:
    for row, text in connection.execute("SELECT rowid, record FROM leaves").fetchall():
        connection.execute("UPDATE leaves SET record = ? WHERE rowid = ?", [json.dumps(grouped(_object(text))), row])


def move_budget_flags(connection: sqlite3.Connection) -> None:
    """Format 1 kept the flag in the epic's record. A flag that format 2 has kept since is the newer one."""
    for key, text in connection.execute("SELECT key, value FROM facts WHERE key GLOB 'epic-[0-9]*'").fetchall():
        if not key.removeprefix("epic-").isdecimal():
            continue
        epic = _object(text)
        if (usd := epic.pop("budget_flag_usd", None)) is not None:
            connection.execute("INSERT OR IGNORE INTO facts VALUES (?, ?)", [f"budget:{key}", json.dumps({"usd": usd})])
            connection.execute("UPDATE facts SET value = ? WHERE key = ?", [json.dumps(epic), key])


def grouped(old: Json) -> Json:
    new = dict(old)
    flags = {name for name in _BOOLEANS if new.pop(name, False)}
    for group, names in _GROUPS.items():
        new[group] = {name: new.pop(name) for name in names if name in new}
    new["scouting"] = {"footprint": new.pop("scouted", None), "size": new.pop("scouted_size", None)}
    state = old.get("state", "waiting")
    new["wait"] = _wait(state, flags)
    new["waiver"] = _waiver(state, flags)
    new["presence"] = _presence(state, flags, old)
    new["settling"] = _settling(state, flags, new["presence"])
    return new


def _object(text: str) -> Json:
    value = json.loads(text)
    if not isinstance(value, dict):
        raise ValueError(f"{text[:40]} is no record")
    return value


def _wait(state: str, flags: set[str]) -> str:
    if state == "ready" and "merging" in flags:
        return "merge"
    if state == "ready" and "awaits_approval" in flags:
        return "approval"
    return "none"


def _waiver(state: str, flags: set[str]) -> str:
    if state in ("skipped", "reverted", "closed") and "dropped" in flags:
        return "released" if "released" in flags else "dropped"
    if state == "closed" and "released" in flags:
        return "completed"
    return "none"


def _presence(state: str, flags: set[str], old: Json) -> str:
    if state == "landed":
        return "present"
    if state in ("reverted", "closed") and "gone" in flags:
        return "gone"
    if state == "reverted":
        return "reverted"
    if "reopened" in flags:
        return "reopened" if state in ("held", "skipped") and "settled" in flags else "redone"
    if state == "closed" and "settled" in flags:
        return "reverted"
    if state == "ready" and (old.get("change") or {}).get("revert"):
        return "present"
    return "absent"


def _settling(state: str, flags: set[str], presence: str) -> str:
    is_done = "settled" in flags
    if state == "reverted" and "left_closed" in flags:
        return "left_closed" if is_done else "to_leave"
    if state == "reverted":
        return "open_again" if is_done else "to_reopen"
    if state == "landed" and not is_done:
        return "restored" if "restored" in flags else "to_close"
    if is_done and (state == "landed" or presence in ("reopened", "reverted", "gone")):
        return "closed"
    return "none"
