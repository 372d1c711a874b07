"""Recognising a run that the pytest plugin has recorded already."""

from stateplane_core.capture.reading import ConsoleRun
from stateplane_core.recording.runs.verdicts import scope_in
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.state.records import TestRun


def plugin_run_for(run: ConsoleRun, space: WorkspaceLedger, last_prompt: int) -> TestRun | None:
    report = run.report
    if report.framework != "pytest":
        return None
    recorded = [known for known in space.test_runs.values() if known.source == "plugin"]
    if report.plugin_event is not None:
        # The line may be about another session or store, with its own event numbers.
        named = (known for known in recorded if known.event == report.plugin_event)
        return next((known for known in named if _agrees(run, known, space)), None)
    if report.shows_end and run.finished:
        return None
    # This call was made after the last prompt, and after each run that an earlier call showed.
    shown = (k.event for k in space.test_runs.values() if k.claimed or k.source != "plugin")
    since = max([last_prompt or next(reversed(space.actions), 0), *shown])
    for known in recorded:
        is_fresh = known.started_event > since and not known.claimed
        if is_fresh and _asks_the_same(run, known) and _agrees(run, known, space):
            return known
    return None


def _asks_the_same(run: ConsoleRun, known: TestRun) -> bool:
    ours, theirs = run.scope, scope_in(known.command)
    if ours.targets is None or not theirs:
        return run.report.totals is not None and run.report.totals.passed == known.passed
    is_same_place = ours.targets == theirs.targets or (ours.is_default and run.cwd != ".")
    return is_same_place and (ours.keyword, ours.filters) == (theirs.keyword, theirs.filters)


def _agrees(run: ConsoleRun, known: TestRun, space: WorkspaceLedger) -> bool:
    totals = run.report.totals
    if totals and known.finished and not known.error:
        # Pytest counts a test with a failing teardown or subtest as passed too.
        surplus = totals.passed - (known.passed or 0)
        if bool(totals.failed) != bool(known.failed) or not 0 <= surplus <= totals.failed:
            return False
    if run.report.plugin_event is not None or not known.finished:
        return True
    groups = (space.open_failures, space.resolved_failures, space.gone_failures)
    return all(
        any(test in group and group[test].event >= known.event for group in groups)
        for test in run.report.failures
    )
