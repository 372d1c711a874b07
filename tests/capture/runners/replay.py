"""Commands and outputs go through the readers and the reducer, with no store."""

import json

from stateplane_core.events.envelope import Event
from stateplane_core.recording.consequences import interpret
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.reducer import apply
from tests.capture.reading.sandbox import read_shell
from tests.capture.runners.record import OUTPUTS


def recorded(name):
    """The arguments of `Replay.tell`, by the project's state and the command."""
    runs = json.loads((OUTPUTS / f"{name}.json").read_text(encoding="utf-8"))
    return {(state, command): (command, output, code) for state, command, code, output in runs}


def piped(run, program, count):
    command, output, _ = run
    lines = output.splitlines(keepends=True)
    kept = lines[-count:] if program == "tail" else lines[:count]
    return f"{command} 2>&1 | {program} -n {count}", "".join(kept), 0


class Replay:
    def __init__(self, *runs):
        self._ledger = Ledger()
        for run in runs:
            self.tell(*run)

    def tell(self, command, output, exit_code):
        ledger, reading = self._ledger, read_shell(command, output, exit_code=exit_code)
        for payload in interpret(reading, ledger, "default", [], None)[0]:
            apply(ledger, Event.model_construct(number=ledger.event + 1, payload=payload))

    @property
    def space(self):
        return self._ledger.workspace("default")

    @property
    def open(self):
        return sorted(self.space.open_failures)

    @property
    def errors(self):
        return sorted(str(error.location) for error in self.space.command_errors.values())
