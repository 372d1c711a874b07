"""What a JUnit report proves, as one recorded run."""

from collections.abc import Sequence
from functools import partial

from stateplane_core.base.text import fingerprint, one_line, printable
from stateplane_core.capture.console.report import Fault
from stateplane_core.capture.junit.cases import Case, JunitReport
from stateplane_core.capture.junit.faults import fault_of
from stateplane_core.capture.junit.ids import Identity, NodeIds, plain_identity
from stateplane_core.events.payloads import Payload, TestFailure, TestsRan
from stateplane_core.log.journal import Journal
from stateplane_core.safety.screening import risks_in
from stateplane_core.safety.storable import safe_excerpt
from stateplane_core.state.ledger import Ledger, WorkspaceLedger
from stateplane_core.workspace.pytest_config import from_repository

_MOST_MESSAGE = 2000
_MOST_LABEL = 500


def record_junit(journal: Journal, report: JunitReport) -> TestsRan | None:
    """None, and nothing written, if this workspace has the report already."""
    key = fingerprint("junit", journal.workspace_id, report.fingerprint)
    recorded: TestsRan | None = None

    def build(ledger: Ledger) -> Sequence[Payload]:
        nonlocal recorded
        recorded = None
        if journal.find(TestsRan(key=key).lookup_keys()):
            return []
        recorded = _run(report, ledger.workspace(journal.workspace_id), key)
        messages = [recorded.error or "", *(failure.message for failure in recorded.failures)]
        return [*risks_in(dict.fromkeys(messages)), recorded]

    journal.write(build)
    return recorded


def _run(report: JunitReport, space: WorkspaceLedger, key: str) -> TestsRan:
    known = space.open_failures | space.resolved_failures
    known_ids = (id for id in known if known[id].framework != "junit")
    node_ids = NodeIds(report, known_ids, partial(from_repository, report.path))
    tests = _attempts_by_test(report, node_ids)
    failures: dict[str, TestFailure] = {}
    passed: dict[str, list[Case]] = {}
    skipped: set[str] = set()
    loaded: set[str] = set()
    for test_id, (identity, attempts) in tests.items():
        # A repeat may be a rerun, a teardown or another test of the same name. Any failure counts.
        for case in attempts:
            if case.problem:
                fault = fault_of(case.problem, case, is_pytest=node_ids.is_pytest(case))
                failures[test_id] = _failure(test_id, identity, case, fault)
                break
        else:
            if attempts[-1].skipped:
                skipped.add(test_id)
            else:
                passed[test_id] = attempts
        if test_id in passed or (identity.is_node_id and attempts[0].classname):
            loaded.update(identity.containers)
    good = loaded.union(passed) - failures.keys() - skipped
    is_pytest = any(identity.is_node_id for identity, _ in tests.values())
    return TestsRan(
        command=f"stateplane import {one_line(report.path.name)}",
        framework="pytest" if is_pytest else "junit",
        source="junit",
        failures=tuple(failures.values()),
        passed=tuple(id for id in known if id in good),
        skipped=tuple(
            id for id in space.open_failures if not skipped.isdisjoint((id, id.partition("::")[0]))
        ),
        flaky=tuple(id for id, attempts in passed.items() if _was_retried(attempts, node_ids)),
        passed_count=len(passed),
        failed_count=len(failures),
        finished=all(map(_is_a_test, report.cases)),
        error=_error_of_the_run(report, node_ids),
        key=key,
    )


def _attempts_by_test(
    report: JunitReport, node_ids: NodeIds
) -> dict[str, tuple[Identity, list[Case]]]:
    tests: dict[str, tuple[Identity, list[Case]]] = {}
    for case in report.cases:
        if _is_a_test(case) and not _was_only_set_up(case):
            identity = node_ids.identity(case) or plain_identity(case)
            tests.setdefault(printable(identity.test_id), (identity, []))[1].append(case)
    return tests


def _is_a_test(case: Case) -> bool:
    # pytest writes a case without a name when it is interrupted, and this one when it crashes.
    is_named = bool(printable(case.name + case.classname).strip())
    return is_named and (case.classname, case.name) != ("pytest", "internal")


def _error_of_the_run(report: JunitReport, node_ids: NodeIds) -> str | None:
    problems = [(problem, False) for problem in report.problems]
    problems += [
        (case.problem, node_ids.is_pytest(case))
        for case in report.cases
        if case.problem and not _is_a_test(case)
    ]
    faults = [fault_of(problem, is_pytest=is_pytest) for problem, is_pytest in problems[:3]]
    text = "; ".join(fault.headline or "no message" for fault in faults)
    return safe_excerpt(text, _MOST_MESSAGE) or None


def _was_only_set_up(case: Case) -> bool:
    """Under --setup-only pytest writes cases that look passed, and counts none of them."""
    suite = case.suite
    is_as_written = suite.get("name") == "pytest" and {"hostname", "timestamp"} <= suite.keys()
    return is_as_written and suite.get("tests") == "0" and not (case.skipped or case.problem)


def _was_retried(attempts: list[Case], node_ids: NodeIds) -> bool:
    # pytest writes each failed attempt as an empty case.
    repeated = len(attempts) > 1 and attempts[-1].suite is attempts[-2].suite
    return (repeated and node_ids.is_pytest(attempts[-1])) or any(a.retried for a in attempts)


def _failure(test_id: str, identity: Identity, case: Case, fault: Fault) -> TestFailure:
    return TestFailure(
        test_id=test_id,
        file=identity.file and printable(identity.file),
        name=printable(case.name) or None,
        error_type=safe_excerpt(fault.error_type, _MOST_LABEL),
        message=safe_excerpt(fault.message, _MOST_MESSAGE),
        location=fault.location and safe_excerpt(fault.location, _MOST_LABEL),
    )
