"""A pytest run of which we were told only that it exited with 0."""

import posixpath

from stateplane_core.capture.reading import ConsoleRun
from stateplane_core.capture.runs.ids import file_of
from stateplane_core.recording.runs.coverage import Coverage
from stateplane_core.state.ledger import WorkspaceLedger
from stateplane_core.workspace.pytest_config import Project, configures_pytest


def passed_unseen(
    space: WorkspaceLedger, run: ConsoleRun, project: Project | None, shell_folder: str
) -> tuple[str, ...]:
    """The tests that it was bound to run, unless an edit may have made it skip them."""
    coverage = Coverage(space, run, project, shell_folder)
    if coverage.scope.keyword or coverage.scope.filters:
        return ()
    edited = {posixpath.basename(path): at for at, path in space.patches.items()}
    configured = max((at for name, at in edited.items() if configures_pytest(name)), default=0)
    return tuple(
        test
        for test, failure in space.open_failures.items()
        if failure.framework == "pytest" and not failure.skipped and coverage.includes(failure)
        if max(configured, edited.get(posixpath.basename(file_of(test)), 0)) < failure.event
    )
