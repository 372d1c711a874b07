"""Telling the calls that carry more than evidence: instructions, an answer, a report, a job."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from stateplane_core.capture.reading import Reading

# In the order in which they get room.
Role = Literal["user_answer", "instructions", "running_job", "brief", "report"]

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_INSTRUCTION_FILE = re.compile(
    r"\b(?:AGENTS?|CLAUDE|GEMINI|QWEN|SKILL|CONVENTIONS)(?:\.\w+)?\.md\b|instructions\.md\b"
    r"|\.(?:cursor|cline|windsurf)rules\b|\.(?:cursor|claude)/rules/\w"
)
_TASK_FILE = re.compile(
    r"(?i)(?:^|/)(?:problem|tasks?|issue|spec|brief|prompt|instructions?|prd|contributing)"
    r"(?:[_-]\w+)?\.(?:md|txt|rst)$"
)
_PRINTS_A_FILE = re.compile(r"\b(?:cat|sed|head|nl|Get-Content) [^|;&<>\n]{0,300}")
_ASKING = frozenset(("ask", "clarify", "clarification"))
_PEOPLE = frozenset(("user", "human"))
_OF_A_PERSON = frozenset(("input", "question", "prompt", "feedback", "confirm", "assistance"))
_TYPED_CHARS = 4_000
_DELEGATING = frozenset(("agent", "subagent", "delegate"))
# How hosts pass on what a user typed while turning a call down.
_USER_REPLIED = re.compile(r"(?i)\bthe user (?:said|provided the following)\b|\buser feedback:")
_JOB_RUNS = re.compile(
    r"(?im)^(?:\w+ ){1,3}(?:running|backgrounded)[\w ]{0,30}? ID:? ([\w-]{1,64})"
    r"|\AAsync agent launched.*\nagentId: (\w{1,64})"
)
_STILL_RUNS = re.compile(r"(?im)<status>running</status>|^status: running")
_HEAD_CHARS = 400
_ID_CHARS = 64


class JobNews(NamedTuple):
    # The id of a job that the result says is running.
    runs: str | None
    # The call's short arguments, among which a poll or a kill names its job.
    names: frozenset[str]
    # The result says that the job it polled goes on, and gives no id.
    goes_on: bool


def role_of(tool: str, command: str, reading: Reading) -> Role | None:
    """Whether a job still runs only the later calls can tell."""
    words = [word.lower() for word in _NAME_WORD.findall(re.split(r"__|[.:/]", tool)[-1])]
    if _is_from_the_user(words, reading):
        return "user_answer"
    if reading.written or not reading.output.strip() or (reading.failed and not reading.viewed):
        return None
    printed = _PRINTS_A_FILE.findall(command) if reading.kind != "view" else []
    if "skill" in words or any(map(_INSTRUCTION_FILE.search, [*reading.viewed, *printed])):
        return "instructions"
    if words == ["exit", "plan", "mode"] or any(map(_TASK_FILE.search, reading.viewed)):
        return "brief"
    return "report" if _DELEGATING.intersection(words) or words == ["task"] else None


def _is_from_the_user(words: list[str], reading: Reading) -> bool:
    if _PEOPLE.intersection(words) and _ASKING.union(_OF_A_PERSON).intersection(words):
        return True
    # A search engine can be asked too, and a file can quote a user, but both run longer.
    if len(reading.output) > _TYPED_CHARS or reading.kind in ("view", "search"):
        return False
    asks = _ASKING.intersection(words) or words in (["question"], ["human"])
    return bool(asks or _USER_REPLIED.search(reading.output, 0, _HEAD_CHARS))


def job_news(arguments: Iterable[object], result: str) -> JobNews:
    head = result[:_HEAD_CHARS]
    runs = _JOB_RUNS.search(head)
    values = (str(value) for value in arguments if isinstance(value, int | str))
    return JobNews(
        runs=(runs[1] or runs[2]) if runs else None,
        names=frozenset(value for value in values if len(value) <= _ID_CHARS),
        goes_on=bool(_STILL_RUNS.search(head)),
    )
