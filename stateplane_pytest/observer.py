"""The part that runs beside the tests, in xdist workers too. It adds what reports leave out.

A report gets the attribute `stateplane_id`, and a failed one `stateplane_failure`. Facts about
collection go to `note`, in the form that `RunNotes.add` takes.
"""

from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import pytest

from stateplane_core.capture.console.report import Fault
from stateplane_pytest.causes import cause_of
from stateplane_pytest.naming import Names, file_of, kind_of

# Well past the stored length, so that no secret is cut in two before it is redacted.
_LONGEST_CARRIED = 20_000

Node = pytest.Item | pytest.Collector
_ID = pytest.StashKey[str]()


def observe_worker(config: pytest.Config, root: str) -> None:
    notes = config.workeroutput["stateplane_notes"] = []  # type: ignore[attr-defined]
    config.pluginmanager.register(Observer(config, Names(root), lambda *note: notes.append(note)))


def failure_of(test_id: str, cause: Fault, file: str, name: str | None = None) -> dict[str, Any]:
    # xdist cannot send a lone surrogate.
    message = cause.message[:_LONGEST_CARRIED].encode("utf-8", "backslashreplace").decode()
    return {"test_id": test_id, "file": file, "name": name, **cause._asdict(), "message": message}


class Observer:
    """Its own faults are dropped: the recorder can do with a plain report."""

    def __init__(self, config: pytest.Config, names: Names, note: Callable[..., None]) -> None:
        self._names = names
        self._note = note
        # `--lf` drops tests from collection without a trace.
        self._sees_all = not config.getoption("lf", False)
        self._members: dict[str, list[tuple[str, str, list[str]]]] = {}

    def id_of(self, node: Node) -> str:
        if _ID not in node.stash:
            node.stash[_ID] = self._names.of(node)
        return node.stash[_ID]

    def pytest_plugin_registered(self, plugin: object) -> None:
        with suppress(Exception):
            file = vars(plugin)["__file__"]
            if file.endswith("conftest.py"):
                self._note("loaded", self._names.path(file))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        if isinstance(collector, pytest.File):
            with suppress(Exception):
                self._note("running", self.id_of(collector))
        report = yield
        with suppress(Exception):
            self._collected(collector, report)
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        # A pass is reported only for a collector that no node id narrowed.
        for members in self._members.pop(report.nodeid, ()):
            self._note("members", *members)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        with suppress(Exception):
            report.__dict__["stateplane_id"] = self.id_of(item)
            if report.failed:
                report.__dict__["stateplane_failure"] = self._test_failure(item, call, report)
        return report

    def _collected(self, collector: pytest.Collector, report: pytest.CollectReport) -> None:
        own_id = self.id_of(collector)
        # Without a call, the report is made up by a plugin that passed the file over.
        call = getattr(report, "call", None)
        if report.failed:
            error = call.excinfo.value if call and call.excinfo else None
            file = self._names.path(collector.path)
            if type(error).__name__ == "ConftestImportFailure":
                own_id = file = self._names.path(error.path)  # type: ignore[union-attr]
            cause = cause_of(error, self._names) if error else Fault("", report.longreprtext)
            failure = failure_of(own_id, cause, file, self._name(collector))
            report.__dict__["stateplane_failure"] = failure
            # xdist passes on only one of several reports with the same text.
            self._note("failed", failure)
        elif report.skipped:
            self._note("skipped_whole", own_id)
        elif call:
            self._note("loaded", own_id)
            if self._sees_all and file_of(collector):
                members = (kind_of(collector), own_id, [self.id_of(n) for n in report.result])
                self._members.setdefault(collector.nodeid, []).append(members)

    def _test_failure(
        self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> dict[str, Any]:
        if call.excinfo:
            cause = cause_of(call.excinfo.value, self._names)
        else:
            cause = Fault("Failed", report.longreprtext)
        if not cause.location:
            file, line, _ = item.reportinfo()
            place = None if line is None else f"{self._names.path(str(file))}:{line + 1}"
            cause = cause._replace(location=place)
        return failure_of(self.id_of(item), cause, self._names.path(item.path), self._name(item))

    def _name(self, node: Node) -> str | None:
        if isinstance(node, pytest.File | pytest.Directory):
            return None
        kind = kind_of(node)
        return f"[{kind}] {node.name}" if kind else node.name
