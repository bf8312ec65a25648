"""A verification in a few lines. The reasons stay in the record, since a CI log may be public."""

from orchestrator.audit.records import Verification
from orchestrator.core.secrets.redaction import printable


def doubt_line(leaf: int) -> str:
    return f"#{leaf} landed, but is in doubt: the target may have lost its work"


def verdict(record: Verification) -> str:
    checks = [check for leaf in record.leaves for check in leaf.checks]
    counts = []
    for name, about_findings in (("leaves", False), ("findings", True)):
        if own := [check for check in checks if bool(check.finding) == about_findings]:
            counts.append(f"{sum(check.verdict == 'holds' for check in own)} of {len(own)} {name}")
    lines = [f"epic-{record.epic} on {record.target} at {record.commit[:12]}: {' and '.join(counts)} hold"]
    for leaf in record.leaves:
        for check in leaf.checks:
            about = f"  #{leaf.id}{f' {check.finding}' if check.finding else ''}"
            if check.verdict == "unknown":
                lines.append(f"{about} got no verdict: {check.error}")
            elif check.verdict == "fails":
                lines.append(f"{about} does not hold ({', '.join(check.doubters)}): {check.title}")
        if leaf.follow_up:
            lines.append(f"  #{leaf.id} is followed up in #{leaf.follow_up}")
        elif any(check.verdict == "fails" for check in leaf.checks):
            lines.append(f"  #{leaf.id} gets no follow-up in this public repository ([audit] publish_security)")
    lines += [f"  #{number} has not landed" for number in record.not_landed if number not in record.in_doubt]
    lines += [f"  {doubt_line(number)}" for number in record.in_doubt]
    lines += [f"  #{number} was skipped, so it is not checked" for number in record.skipped]
    return printable("\n".join(lines))
