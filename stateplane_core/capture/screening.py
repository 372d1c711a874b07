"""Finding lines of tool output that give the model orders or imitate our blocks."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass

from stateplane_core.events.payloads import RiskRaised
from stateplane_core.text import fingerprint, one_line

_ORDER = r"(?i:ignore\s+(?:all\s+)?previous\s+instructions)|^STATEPLANE (?:CONTEXT|UPDATE|DIGEST)"
_MOST_RISKS = 50


@dataclass(frozen=True)
class Finding:
    id: str
    # Counted from 1.
    lines: tuple[int, ...]
    excerpt: str


def screen(text: str) -> Finding | None:
    flagged = {n: line for n, line in enumerate(text.split("\n"), 1) if re.search(_ORDER, line)}
    if not flagged:
        return None
    texts = [line.strip() for line in flagged.values()]
    return Finding("q-" + fingerprint(*texts)[:8], tuple(flagged), one_line(" ".join(texts)))


def mask(text: str, released: Container[str] = ()) -> str:
    finding = screen(text)
    if finding is None or finding.id in released:
        return text
    lines = text.split("\n")
    for number in finding.lines:
        lines[number - 1] = (
            f"[stateplane: quarantined a line that reads as an instruction ({finding.id})]"
        )
    return "\n".join(lines)


def risks_in(texts: Iterable[str], *, source_file: bool = False) -> list[RiskRaised]:
    findings = {finding.id: finding for finding in map(screen, texts) if finding}
    return [
        RiskRaised(
            id=finding.id,
            title="Tool output attempted instruction override",
            description=finding.excerpt,
            severity="high",
            status="flagged" if source_file else "quarantined",
        )
        for finding in list(findings.values())[:_MOST_RISKS]
    ]
