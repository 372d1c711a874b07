"""The pytest plugin. Every pytest run loads this module, so it imports the rest only when asked to.

PYTEST_DONT_REWRITE
"""

import os
from collections.abc import Generator
from contextlib import suppress

import pytest

from stateplane_core.base.hooked import hooked_session

__all__: list[str] = []

_OPTIONS = {
    "session": ("NAME", "Record this run's results in the StatePlane session NAME."),
    "db": ("PATH_OR_URL", "The store. Default: .stateplane/state.db at the repository's root."),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stateplane")
    for name, (metavar, text) in _OPTIONS.items():
        group.addoption(f"--stateplane-{name}", metavar=metavar, help=text)
        parser.addini(f"stateplane_{name}", text)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, object]:
    if not _is_asked_for(early_config):
        return (yield)
    from stateplane_pytest.startup import start

    return (yield from start(early_config))


def pytest_configure(config: pytest.Config) -> None:
    if root := getattr(config, "workerinput", {}).get("stateplane_root"):
        from stateplane_pytest.observer import observe_worker

        observe_worker(config, root)


def _is_asked_for(config: pytest.Config) -> bool:
    return bool(
        getattr(config.known_args_namespace, "stateplane_session", None)
        or os.environ.get("STATEPLANE_SESSION")
        or config.getini("stateplane_session")
        or hooked_session(os.fspath(config.invocation_params.dir))
    )


def say(config: pytest.Config, text: str) -> None:
    line = f"stateplane: {text}"
    # The reader of a pipe may have left.
    with suppress(OSError, ValueError):
        if reporter := config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line(line)
            reporter.flush()
        else:
            print(line, flush=True)
