"""One real run under StatePlane's policies and under the peers."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evals import parallel
from evals.faults import collected_warnings
from evals.messages import Message
from evals.real_traces.measures import Run, Usage
from evals.real_traces.traces import Trace
from stateplane import StatePlaneContextPolicy, StatePlaneSession

FULL = "full transcript"

# Arguments of StatePlaneContextPolicy, by name. The first is the one that others vary.
Policies = Mapping[str, Mapping[str, Any]]


class Job(NamedTuple):
    trace: Trace
    policies: Policies
    with_peers: bool


class Replayed(NamedTuple):
    trace: Trace
    steps: int
    usages: dict[str, Usage]
    # The groups that had a line to offer at some step.
    exercised: set[str]
    warnings: list[str]


def replay_all(traces: list[Trace], policies: Policies, *, with_peers: bool) -> list[Replayed]:
    return replay_each([Job(trace, policies, with_peers) for trace in traces])


def replay_each(jobs: list[Job]) -> list[Replayed]:
    # The longest runs go first, so that no core is left with one at the end.
    jobs = sorted(jobs, key=lambda job: -len(job.trace.messages))
    return sorted(parallel.each("replaying runs", replay, jobs), key=lambda run: run.trace.name)


def replay(job: Job) -> Replayed:
    run = Run(job.trace.messages, job.trace.needs)
    usages = {FULL: run.replay(list)}
    # These also shape the old steps, which no receipt lists.
    exercised = {"episodes", "tool_evidence"}

    def note_groups(session: StatePlaneSession) -> None:
        receipt = session.context().receipt
        held_back = (item for item in receipt.excluded if item.reason in ("budget", "policy"))
        exercised.update(item.group for item in (*receipt.included, *held_back))

    with collected_warnings() as warnings:
        (base, options), *others = job.policies.items()
        ablates = any("exclude_groups" in options for _, options in others)
        usages[base] = _stateplane(run, options, note_groups if ablates else lambda _: None)
        for name, options in others:
            # Leaving out a group that never had a line changes nothing.
            left_out = options.get("exclude_groups", ())
            is_idle = bool(left_out) and exercised.isdisjoint(left_out)
            usages[name] = usages[base] if is_idle else _stateplane(run, options, lambda _: None)
    if job.with_peers:
        # The frameworks take seconds to import.
        from evals.real_traces.peers import PEERS, Summarizing

        for name, make in PEERS.items():
            usages[name] = run.replay(peer := make())
            if isinstance(peer, Summarizing):
                usages[name].aside = peer.tokens_read
    return Replayed(job.trace, len(run.steps), usages, exercised, warnings)


def _stateplane(
    run: Run, options: Mapping[str, Any], after_each: Callable[[StatePlaneSession], None]
) -> Usage:
    policy = StatePlaneContextPolicy(**options)
    with (
        tempfile.TemporaryDirectory() as scratch,
        StatePlaneSession.local(
            Path(scratch, "state.db"), policy=policy, workspace=None
        ) as session,
    ):

        def prepare(messages: list[Message]) -> list[Message]:
            prompt = session.prepare_messages(messages)
            after_each(session)
            return prompt

        return run.replay(prepare)
