"""The size of the opening block after many conversations: python -m benchmarks.memory FOLDER

Each conversation is one real request with its closing answer, from the chat transcripts in FOLDER.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from stateplane import StatePlaneSession
from stateplane_core.capture.host_text import own_words
from stateplane_core.transcript.parts import text_in

_REPORTED = (1, 10, 200)


def turns(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.glob("*.json")):
        request = ""
        for message in json.loads(path.read_text("utf-8"))["messages"]:
            text = text_in(message.get("content") or "")
            if message["role"] == "user":
                request = own_words(text) or request
            elif message["role"] == "assistant" and not message.get("tool_calls") and request:
                yield request, text
                request = ""


def main(folder: Path) -> None:
    print("conversations  tokens  requests shown  answers shown")
    with (
        tempfile.TemporaryDirectory() as scratch,
        StatePlaneSession.local(Path(scratch, "state.db"), workspace=None) as session,
    ):
        for count, (request, answer) in enumerate(islice(cycle(turns(folder)), 200), 1):
            messages = [{"role": "user", "content": request}]
            session.prepare_messages(messages)
            session.record_messages([*messages, {"role": "assistant", "content": answer}])
            if count in _REPORTED:
                context = session.context()
                kinds = [item.id.partition(":")[0] for item in context.receipt.included]
                requests, answers = kinds.count("request"), kinds.count("answer")
                print(f"{count:>13}  {context.tokens:>6}  {requests:>14}  {answers:>13}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
