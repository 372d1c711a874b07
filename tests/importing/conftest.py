from types import SimpleNamespace

import pytest

from tests.cli.shell import cli
from tests.importing.own_logs import save

__all__ = ["cli"]


@pytest.fixture
def imported(cli, tmp_path):
    """Imports a file, or a log that it first saves, and tells what came of it."""

    def run(log, *flags):
        path = save(tmp_path / "log.jsonl", log) if isinstance(log, list | dict) else log
        done = cli("import", path, "--json", *flags)
        assert done.code == 0, done.err
        summary = done.json()

        def read(*command):
            return cli(*command, *flags, "--session", summary["session"])

        events = read("log", "--json").json()
        return SimpleNamespace(
            **summary,
            err=done.err,
            read=read,
            events=events,
            types=[event["type"] for event in events],
            state=read("state", "--json").json(),
        )

    return run
