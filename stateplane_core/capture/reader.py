"""A tool call in, a reading out. No disk access and no state."""

from collections.abc import Sequence
from pathlib import Path

from stateplane_core.capture.call import ToolCall
from stateplane_core.capture.reading import Reading
from stateplane_core.text import one_line, strip_escapes


class Reader:
    def __init__(self, plugins: Sequence[object] = ()) -> None:
        self._plugins = plugins

    def read(self, call: ToolCall, root: Path | None) -> Reading:
        output = strip_escapes(call.output).replace("\r\n", "\n")
        return Reading(
            summary=one_line(str(call.arguments.get("command", call.name)), 160),
            outcome=one_line(output.lstrip().partition("\n")[0], 160),
            output=output,
            exit_code=call.exit_code,
            failed=call.failed or bool(call.exit_code),
        )
