"""A leaf's steps as text: what each agent was asked, did and answered, what each gate said, and what it cost."""

import textwrap
import time
from collections.abc import Mapping
from typing import Any

from orchestrator.core.secrets.redaction import printable
from orchestrator.engine.journal import Step
from orchestrator.engine.spending import CallRecord, total
from orchestrator.views.status import money


def heading(step: Step) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(step.started))
    notes = [step.role, when, None if step.key else "an earlier attempt"]
    return f"\n== {step.name} ({', '.join(filter(None, notes))})"


def entry(said: Mapping[str, Any]) -> str:
    text = printable(str(said["text"])).rstrip()
    return f"{said['kind']}:\n{textwrap.indent(text, '    ')}" if "\n" in text else f"{said['kind']}: {text}"


def ending(step: Step, calls: list[CallRecord]) -> str:
    how = f"{step.status} in {step.finished - step.started:.1f} s" if step.finished else "not finished"
    if not calls:
        return f"-- {how}"
    spent = total(calls)
    tokens = f"{spent.input_tokens:,} tokens in, {spent.output_tokens:,} out"
    tokens += f", {spent.cache_read_tokens:,} from the cache and {spent.cache_write_tokens:,} to it"
    return f"-- {how}; {len(calls)} {'try' if len(calls) == 1 else 'tries'}, {tokens}, cost {money(spent.cost_usd)}"
