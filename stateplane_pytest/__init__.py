"""The pytest plugin. Every pytest run loads this module, so it imports the rest only when asked to.

It must load under any pytest and pluggy, also those that we do not serve.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Generator
from contextlib import suppress

import pytest

from stateplane_core.base.hooked import hooked_session

__all__: list[str] = []

_OLDEST_PYTEST = 8
_OPTIONS = {
    "session": ("NAME", "Record this run's results in the StatePlane session NAME."),
    "db": ("PATH_OR_URL", "The store. Default: .stateplane/state.db at the repository's root."),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stateplane")
    for name, (metavar, text) in _OPTIONS.items():
        group.addoption(f"--stateplane-{name}", metavar=metavar, help=text)
        parser.addini(f"stateplane_{name}", text)


def _unmet_need() -> str | None:
    major = pytest.__version__.partition(".")[0]
    if major.isdigit() and int(major) < _OLDEST_PYTEST:
        return f"pytest {_OLDEST_PYTEST} or later, and this is {pytest.__version__}"
    if "wrapper" not in inspect.signature(pytest.hookimpl).parameters:
        return "a newer pluggy: run `pip install --upgrade pluggy`"
    return None


_UNMET_NEED = _unmet_need()

if not _UNMET_NEED:

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        early_config: pytest.Config,
    ) -> Generator[None, object, object]:
        if not _is_asked_for(early_config):
            return (yield)
        from stateplane_pytest.startup import start

        return (yield from start(early_config))


def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        if root := config.workerinput.get("stateplane_root"):
            from stateplane_pytest.observer import observe_worker

            observe_worker(config, root)
    elif _UNMET_NEED and _is_asked_for(config) and config.getoption("stateplane_session") != "":
        line = f"this run was not recorded: the plugin needs {_UNMET_NEED}"
        config.add_cleanup(lambda: say(config, line))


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
