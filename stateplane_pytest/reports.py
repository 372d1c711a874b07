"""Pytest's reports as verdicts. Under xdist this runs on the controller alone."""

import os
import sys
from dataclasses import dataclass
from typing import Any

import pytest

from stateplane_core.capture.console.report import Fault
from stateplane_pytest.causes import cause_of
from stateplane_pytest.observer import Observer, failure_of
from stateplane_pytest.recording import Recording
from stateplane_pytest.settings import Settings


def record_session(session: pytest.Session, settings: Settings) -> None:
    config = session.config
    recording = Recording(config, settings)
    config.add_cleanup(recording.finish)
    observer = Observer(config, recording.names, recording.note)
    config.pluginmanager.register(observer, "stateplane-observer")
    recorder = Recorder(session, recording, observer)
    config.pluginmanager.register(recorder, "stateplane-recorder")
    # Other plugins change the exit code to the last. Cleanups run newest first.
    config.add_cleanup(recorder.note_end)


def record_failed_start(config: pytest.Config, settings: Settings, error: Exception) -> None:
    """Pytest gave up on its first conftests, and will call no other hook."""
    recording = Recording(config, settings)
    config.pluginmanager.register(Observer(config, recording.names, recording.note))
    cause = cause_of(error, recording.names)
    if type(error).__name__ == "ConftestImportFailure":
        file = recording.names.path(error.path)  # type: ignore[attr-defined]
        recording.note("failed", failure_of(file, cause, file))
        recording.note("ended", int(pytest.ExitCode.USAGE_ERROR), True)
    else:
        recording.note("error", f"{cause.error_type}: {cause.message}")
    recording.finish()


@dataclass
class _Attempt:
    """One try at a test, up to its teardown."""

    test_id: str
    outcome: str | None = None
    has_failed: bool = False


class Recorder:
    def __init__(self, session: pytest.Session, recording: Recording, observer: Observer) -> None:
        self._session = session
        self._recording = recording
        self._note = recording.note
        self._observer = observer
        self._ids: dict[str, str] = {}
        self._running: dict[str, str] = {}
        self._attempts: dict[tuple[object, str], _Attempt] = {}
        self._has_ended = self._was_stopped = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["stateplane_root"] = str(self._recording.root)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for note in getattr(node, "workeroutput", {}).get("stateplane_notes", ()):
            if note[0] != "running":
                self._note(*note)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        with self._recording.guard:
            if failure := getattr(report, "stateplane_failure", None):
                self._note("failed", failure)
            elif report.failed:
                # As when workers collect different tests.
                self._note("error", report.longreprtext)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        with self._recording.guard:
            self._note("running", None)
            self._ids = {item.nodeid: self._observer.id_of(item) for item in session.items}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, int | None, str]) -> None:
        with self._recording.guard:
            self._running[nodeid] = self._ids.get(nodeid) or self._guess_id(nodeid, location[0])
            self._note("running", self._running[nodeid])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        with self._recording.guard:
            self._judge(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # Pytest and xdist raise subclasses to end a run in good order.
        self._was_stopped = excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        with self._recording.guard:
            self._was_stopped = True
            self._note("error", f"INTERNALERROR {excinfo.exconly()}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        error = sys.exception()
        if isinstance(error, pytest.UsageError):
            self._note("error", " ".join(map(str, error.args)))
        self._has_ended = True
        self.note_end()

    def note_end(self) -> None:
        with self._recording.guard:
            is_finished = self._has_ended and not self._was_stopped
            self._note("ended", int(self._session.exitstatus), is_finished)
            if shortfall := _coverage_shortfall(self._session):
                self._note("objection", shortfall)

    def _judge(self, report: pytest.TestReport) -> None:
        key = (getattr(report, "node", None), report.nodeid)
        if not (attempt := self._attempts.get(key)):
            attempt = self._attempts[key] = _Attempt(self._id_of(report))
        if report.failed:
            if not attempt.has_failed:
                attempt.has_failed = True
                self._note("failed", _failure(report, attempt.test_id))
        elif not report.passed and not report.skipped:
            # A plugin will try the test again, and only the last attempt counts.
            self._note("retried", attempt.test_id)
            if attempt.has_failed:
                self._note("withdrawn", attempt.test_id)
            attempt.outcome, attempt.has_failed = None, False
        elif report.when == "call" or report.skipped:
            # Subtests report as calls too, before the test itself does.
            attempt.outcome = report.outcome
        if report.when not in ("setup", "call"):
            del self._attempts[key]
            if attempt.outcome and not attempt.has_failed:
                self._note(attempt.outcome, attempt.test_id)
            self._running.pop(report.nodeid, None)
            # A pass says by itself that its test has ended, which spares most tests a write.
            if self._running or attempt.outcome != "passed" or attempt.has_failed:
                self._note("running", next(iter(self._running.values()), None))

    def _id_of(self, report: pytest.TestReport) -> str:
        return (
            getattr(report, "stateplane_id", None)
            or self._running.get(report.nodeid)
            or self._guess_id(report.nodeid, report.location[0])
        )

    def _guess_id(self, nodeid: str, defined_in: str) -> str:
        """For a worker's test that has not reported, as when it crashes."""
        rootdir = self._session.config.rootpath
        file, separator, rest = nodeid.partition("::")
        # The node id of a test outside the rootdir does not give its file.
        file = file if os.path.isfile(rootdir / file) else defined_in
        return self._recording.names.path(os.path.normpath(rootdir / file)) + separator + rest


def _failure(report: pytest.TestReport, test_id: str) -> dict[str, Any]:
    failure: dict[str, Any] | None = getattr(report, "stateplane_failure", None)
    if not failure:
        crash = getattr(report.longrepr, "reprcrash", None)
        error_type = "Failed" if report.when in ("setup", "call", "teardown") else "WorkerCrash"
        cause = Fault(error_type, crash.message if crash else report.longreprtext)
        failure = failure_of(test_id, cause, test_id.partition("::")[0])
    if hasattr(report, "context"):
        subtest = (report.head_line or "").removeprefix(report.location[2]).strip()
        failure = {**failure, "message": f"{failure['message']}\nin subtest {subtest}"}
    return failure


def _coverage_shortfall(session: pytest.Session) -> str | None:
    config = session.config
    total = getattr(config.pluginmanager.get_plugin("_cov"), "cov_total", None)
    needed = getattr(config.known_args_namespace, "cov_fail_under", None)
    if total is None or needed is None or total >= needed:
        return None
    return f"coverage is {total:.2f}%, and {needed:g}% is required"
