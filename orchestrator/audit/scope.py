"""Decides what an audit has to read. It calls no model and writes nothing."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.audit.memory import FileResults
from orchestrator.audit.part import WHOLE, Part
from orchestrator.audit.partitions import partition
from orchestrator.audit.records import FileResult
from orchestrator.audit.views.facts import Coverage, Partition
from orchestrator.audit.workflow import AuditWorkflow
from orchestrator.core.secrets.redaction import printable
from orchestrator.core.settings import Project
from orchestrator.scan.files import excluder, read_commit


@dataclass(frozen=True)
class Scope:
    blobs: dict[str, str]
    """Each text file that people wrote and that is not excluded."""
    known: FileResults
    """The results that still count."""
    coverage: Coverage


def find_scope(
    project: Project,
    workflow: AuditWorkflow,
    commit: str,
    results: FileResults,
    valid: range,
    part: Part = WHOLE,
    *,
    afresh: bool = False,
) -> Scope:
    """`valid` holds the numbers of the audits whose results count. `afresh`: none counts inside the part.

    Only the part is read, but what is known of the rest is kept.
    """
    excluded = excluder([".orchestrator", *project.settings.audit.exclude])
    blobs, sizes, kinds = {}, {}, dict[str, str]()
    for file in read_commit(project.root, commit):
        kinds[file.path] = "excluded" if excluded(file.path) else file.kind
        # No prompt, and no answer in JSON, can spell such a name.
        if printable(file.path) != file.path or "\n" in file.path:
            kinds[file.path] = "unnameable"
        if kinds[file.path] == "source":
            blobs[file.path], sizes[file.path] = file.blob, file.size
    part.check(kinds, workflow.domains)
    groups = {name: set(filter(excluder(globs), blobs)) for name, globs in workflow.groups.items()}

    known: FileResults = {}
    in_scope, partitions, wanted = {}, [], set[str]()
    for name, domain in workflow.domains.items():
        paths = set(filter(excluder(domain.include), blobs)).difference(*(groups[group] for group in domain.skip))
        kept = {path: result for path, result in results[name].items() if result.audit in valid}
        kept = {path: result for path, result in kept.items() if not (afresh and part.has(path, [name]))}
        known[name] = _unchanged(kept, {path: blobs[path] for path in sorted(paths)})
        if part.domains and name not in part.domains:
            continue
        paths = {path for path in paths if part.has(path, [name])}
        in_scope[name] = len(paths)
        wanted |= paths
        unread = {path: sizes[path] for path in paths if path not in known[name]}
        for number, files in enumerate(partition(unread, workflow.partition_bytes, workflow.partition_files), 1):
            partitions.append(Partition(name, number, tuple(files), sum(sizes[path] for path in files)))
    kinds |= dict.fromkeys(blobs.keys() - wanted, "in no domain" if part.is_whole else "outside the part")
    left_out = dict(Counter(kind for kind in kinds.values() if kind != "source").most_common())
    return Scope(blobs, known, Coverage(len(wanted), left_out, in_scope, partitions))


def _unchanged(kept: Mapping[str, FileResult], blobs: Mapping[str, str]) -> dict[str, FileResult]:
    """Results by content. A file that was only moved keeps its result, unless that has findings at the old path."""
    moved = {result.blob: result for path, result in kept.items() if path not in blobs}
    moved = {blob: result for blob, result in moved.items() if not result.findings}
    found = {}
    for path, blob in blobs.items():
        if path in kept and kept[path].blob == blob:
            found[path] = kept[path]
        elif blob in moved:
            found[path] = moved.pop(blob)
    return found
