"""The plugin's line on the terminal."""

import sys
from contextlib import suppress

import pytest


def say(config: pytest.Config, text: str) -> None:
    line = f"stateplane: {text}"
    # The reader of a pipe may have left.
    with suppress(OSError, ValueError):
        if reporter := config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line(line)
            reporter.flush()
        else:
            print(line, file=sys.stdout, flush=True)
