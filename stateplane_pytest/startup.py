"""Deciding whether to record, before any conftest can change the environment or fail to load."""

import gc
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pytest

from stateplane_core.base.text import one_line
from stateplane_pytest import say
from stateplane_pytest.settings import OUTER_RUN, Settings, inherited_settings, settings_for

# With any of these, pytest runs no test.
_DRY_OPTIONS = (
    *("collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"),
    *("help", "version", "markers", "cacheshow"),
)


def start(config: pytest.Config) -> Generator[None, object, object]:
    """Wraps the loading of the first conftests."""
    settings = None
    with _harmless(config):
        settings = settings_for(config)
        environment = pytest.MonkeyPatch()
        environment.setenv(OUTER_RUN, inherited_settings())
        config.add_cleanup(environment.undo)
    if not settings or any(getattr(config.known_args_namespace, o, False) for o in _DRY_OPTIONS):
        return (yield)
    config.pluginmanager.register(_Starter(settings), "stateplane-starter")
    try:
        return (yield)
    except Exception as error:
        with _harmless(config):
            from stateplane_pytest.reports import record_failed_start

            record_failed_start(config, settings, error)
        raise


class _Starter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # Under xdist only the controller records.
        if not hasattr(session.config, "workerinput"):
            with _harmless(session.config), _without_collecting_garbage():
                from stateplane_pytest.reports import record_session

                record_session(session, self._settings)


@contextmanager
def _harmless(config: pytest.Config) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        line = f"this run was not recorded: {one_line(str(error) or repr(error))}"
        config.add_cleanup(lambda: say(config, line))


@contextmanager
def _without_collecting_garbage() -> Iterator[None]:
    """Imports make many objects and little garbage, so collecting among them only takes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
