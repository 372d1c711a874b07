"""Telling the calls that carry more than evidence: instructions, an answer, a report, a job."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from stateplane_core.capture.call import Polled
from stateplane_core.capture.code_mode import is_cell, running_cell
from stateplane_core.capture.reading import Reading

# In the order in which they get room.
Role = Literal["user_answer", "instructions", "running_job", "brief", "report"]

_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_INSTRUCTION_FILE = re.compile(
    r"\b(?:AGENTS?|CLAUDE|GEMINI|QWEN|MEMORY|SKILL|CONVENTIONS)(?:\.\w+)?\.md\b|instructions\.md\b"
    r"|(?i:(?<![\w-])(?:agents|claude|gemini|skill|guidelines)\.md\b)"
    r"|(?<!\w)\.\w{2,12}rules\b|(?<!\w)\.\w{2,12}/(?:rules|steering|instructions|microagents)/\w"
)
_TASK_FILE = re.compile(
    r"(?i)(?:^|/)(?:problem|tasks?|issue|spec|brief|prompt|instructions?|prd|contributing)"
    r"(?:[_-]\w+)?\.(?:md|txt|rst)$|/skills/.*\.md$"
)
_PRINTS_A_FILE = re.compile(r"\b(?:cat|sed|head|nl|Get-Content) [^|;&<>\n]{0,300}")
_ASKING = frozenset(("ask", "clarify", "clarification"))
_PEOPLE = frozenset(("user", "human"))
_OF_A_PERSON = frozenset(
    ("input", "question", "questions", "prompt", "feedback", "assistance", "answer", "choice")
) | {"confirm", "confirmation", "approval", "response", "reply", "decision"}
_SKILLS = frozenset(("skill", "skills", "playbook"))
_TYPED_CHARS = 4_000
_DELEGATING = frozenset(("agent", "subagent", "delegate"))
# How hosts pass on what a user typed while turning a call down.
_USER_REPLIED = re.compile(r"(?i)\bthe user (?:said|provided the following)\b|\buser feedback:")
_AGENT_STARTED = re.compile(r"\AAsync agent launched.*\nagentId: (\w{1,64})")
# With no exit code, as a sub-agent ends.
_SAID_OVER = re.compile(r"<status>(?:completed|failed|killed|stopped)</status>")
_HEAD_CHARS = 400
# A job that the shell itself puts in the background has no id, so any kill may be its end.
SHELL_JOB = "&"
_BACKGROUNDS = re.compile(r"(?<![&>|])&[ ]*+(?:\Z|(?:\n[ ]*+)?(?:echo|disown|sleep)\b)")
_KILLS = re.compile(r"\b(?:p?kill|killall|wait)\b")


class JobNews(NamedTuple):
    """The ids of the jobs that a call's result says are running, and are over."""

    running: Sequence[str]
    ended: Sequence[str]


def role_of(tool: str, command: str, reading: Reading) -> Role | None:
    """Whether a job still runs only the later calls can tell."""
    words = [word.lower() for word in _NAME_WORD.findall(re.split(r"__|[.:/]", tool)[-1])]
    if _is_from_the_user(words, reading):
        return "user_answer"
    if reading.written or not reading.output.strip() or (reading.failed and not reading.viewed):
        return None
    printed = _PRINTS_A_FILE.findall(command) if reading.kind != "view" else []
    reads_them = any(map(_INSTRUCTION_FILE.search, [*reading.viewed, *printed]))
    if reads_them or _SKILLS.intersection(words):
        return "instructions"
    if words == ["exit", "plan", "mode"] or any(map(_TASK_FILE.search, reading.viewed)):
        return "brief"
    delegates = _DELEGATING.intersection(words) or words == ["task"]
    return "report" if delegates and not _AGENT_STARTED.match(reading.output) else None


def _is_from_the_user(words: list[str], reading: Reading) -> bool:
    if _PEOPLE.intersection(words) and _ASKING.union(_OF_A_PERSON).intersection(words):
        return True
    # A search engine can be asked too, and a file can quote a user, but both run longer.
    if len(reading.output) > _TYPED_CHARS or reading.kind in ("view", "search"):
        return False
    asks = _ASKING.intersection(words) or words in (["question"], ["human"])
    return bool(asks or _USER_REPLIED.search(reading.output, 0, _HEAD_CHARS))


def job_news(command: str, reading: Reading, result: str) -> JobNews:
    running, ended = _AGENT_STARTED.findall(result[:_HEAD_CHARS]), []
    if reading.kind == "shell" and not reading.failed:
        started = _BACKGROUNDS.search(command := command.strip())
        if started and not _KILLS.search(command, started.end()):
            running.append(SHELL_JOB + command)
        if _KILLS.search(command, 0, started.start() if started else len(command)):
            ended.append(SHELL_JOB)
    for effect, told in reading.progress:
        if told.process:
            running.append(told.process)
        elif isinstance(effect, Polled):
            # A host always says so when a script goes on. Of a command it may say nothing.
            is_script_over = is_cell(effect.process) and not running_cell(result)
            is_said_over = is_script_over or _SAID_OVER.search(result, 0, _HEAD_CHARS)
            if effect.kills or told.running is False or is_said_over:
                ended.append(effect.process)
    return JobNews(running, ended)
