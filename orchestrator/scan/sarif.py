"""Writes SARIF 2.1.0, for the scanner's violations and for any other findings."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from orchestrator.scan.violations import Level


@dataclass(frozen=True)
class Result:
    rule: str
    level: Level
    message: str
    file: str
    """From the repository's root. Empty for a result with no place."""
    line: int | None
    fingerprint: str
    """Stays the same from run to run, and differs between the results of one run."""
    grandfathered: bool | None = None
    """None where no baseline applies."""


def to_sarif(tool: str, results: Iterable[Result], descriptions: Mapping[str, str]) -> dict[str, Any]:
    """A log of one run, ready for `json.dumps`. A rule without a description is described by its name."""
    written = [_result(result) for result in results]
    names = sorted({*descriptions, *(result["ruleId"] for result in written)})
    rules = [{"id": name, "shortDescription": {"text": descriptions.get(name, name)}} for name in names]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": {"name": tool, "rules": rules}}, "results": written}],
    }


def _result(result: Result) -> dict[str, Any]:
    written: dict[str, Any] = {
        "ruleId": result.rule,
        "level": result.level,
        "message": {"text": result.message},
        "partialFingerprints": {"orchestrator/v1": result.fingerprint},
    }
    if result.file:
        artifact = {"uri": quote(os.fsencode(result.file)), "uriBaseId": "%SRCROOT%"}
        place = {"artifactLocation": artifact, "region": {"startLine": max(result.line or 1, 1)}}
        written["locations"] = [{"physicalLocation": place}]
    if result.grandfathered is not None:
        written["baselineState"] = "unchanged" if result.grandfathered else "new"
        written["suppressions"] = [{"kind": "external"}] if result.grandfathered else []
    return written
