"""The stories in `stories.py`, with the project's files at hand and without."""

import json

import pytest

from tests.capture.reading.sandbox import Sandbox, run
from tests.capture.runners.record import OUTPUTS
from tests.capture.runners.stories import STORIES


def told(name, folder, open_session, *, is_local):
    """The project after each step."""
    folder.mkdir()
    for path, text in STORIES[name].files.items():
        (folder / "repo" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "repo" / path).write_text(text)
    project = Sandbox(
        folder / "repo", lambda root: open_session(workspace=root if is_local else None)
    )
    for command, code, output in json.loads((OUTPUTS / f"{name}.json").read_text("utf-8")):
        if command.startswith("sed "):
            run(command, project.root)
        project.tell(
            command, output.replace("/repo", str(project.root)) if is_local else output, code
        )
        yield project


@pytest.mark.parametrize("is_local", [True, False])
@pytest.mark.parametrize("name", STORIES)
def test_what_is_open_after_each_step(name, is_local, tmp_path, open_session):
    expected, steps = [], told(name, tmp_path / "story", open_session, is_local=is_local)
    for (command, after), project in zip(STORIES[name].steps, steps, strict=True):
        expected = expected if after is None else sorted(after)
        # Without the files, a package's name does not tell which folder it is in.
        ids = project.open if is_local else [t.replace("…/", "packages/") for t in project.open]
        found = sorted(ids) + [place for *_, place in project.errors]
        may_be_late = STORIES[name].needs_source and not is_local
        assert set(found) >= set(expected) if may_be_late else found == expected, command
        assert all(failure.message for failure in project.state.open_failures), command
        assert not project.state.gone_failures, command
