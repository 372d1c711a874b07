"""What an agent could not know to ask for again, and so is kept whatever the ranker says."""

from collections.abc import Iterator, Sequence
from typing import get_args

from stateplane_core.window.thinning.changes import Changes
from stateplane_core.window.thinning.deeds import Deed
from stateplane_core.window.thinning.past import PastStep
from stateplane_core.window.thinning.roles import SHELL_JOB, Role

# These are long, so they share an allowance, and the ranker has what is beyond it.
AS_ROOM_ALLOWS = ("brief", "report")
_MOST_JOBS = 8


def essentials(
    steps: Sequence[PastStep], first_recent: int, changes: Changes, room: int, allowance: int
) -> tuple[dict[Deed, Role], int]:
    """The old deeds that stay entire, and their tokens. Within a role, the newest go first."""
    owners = {deed: step for step in steps if step.index < first_recent for deed in step.deeds}
    roles = {d: d.role for d in owners if d.role and not _is_superseded(d, changes)}
    roles |= dict.fromkeys((deed for deed in _running(steps) if deed in owners), "running_job")
    chosen: dict[Deed, Role] = {}
    taken = 0
    for role in get_args(Role):
        if role == AS_ROOM_ALLOWS[0]:
            room = min(room, taken + allowance)
        for deed in reversed([deed for deed, its in roles.items() if its == role]):
            step = owners[deed]
            size = step.sent_tokens[deed]
            if role not in AS_ROOM_ALLOWS:
                size += sum(part.tokens for part in step.parts if part.deed is deed and part.place)
            if taken + size + step.frame_tokens <= room:
                chosen[deed] = role
                taken += size + step.frame_tokens // len(step.deeds)
    return chosen, taken


def _is_superseded(deed: Deed, changes: Changes) -> bool:
    """A second look may only say that nothing has changed, so its text decides."""
    later = changes.repeat_of(deed)
    if later is None or deed.role == "user_answer":
        return False
    is_outdated = changes.since(deed, deed.files) and not changes.since(later, deed.files)
    return bool(is_outdated) or later.reading.output == deed.reading.output


def _running(steps: Sequence[PastStep]) -> Iterator[Deed]:
    """The calls that started the jobs whose end no later call has seen."""
    jobs: dict[str, Deed] = {}
    for deed in (deed for step in steps for deed in step.deeds):
        for job in deed.job.ended:
            jobs.pop(job, None)
        if SHELL_JOB in deed.job.ended:
            jobs = {job: start for job, start in jobs.items() if not job.startswith(SHELL_JOB)}
        for job in deed.job.running:
            jobs.setdefault(job, deed)
    yield from list(jobs.values())[-_MOST_JOBS:]
