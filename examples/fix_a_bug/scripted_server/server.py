"""The HTTP side: `/responses` and `/chat/completions` on a free loopback port."""

import json
import threading
from collections.abc import Callable, Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from typing import Self

from examples.fix_a_bug.scripted_server import replies
from examples.fix_a_bug.scripted_server.script import Json, Script, Tokens, with_ids
from examples.fix_a_bug.scripted_server.validation import chat_fault, responses_fault


class Rejected(Exception):
    """The request gets a 400, and the script does not move on."""


class ScriptedServer(ThreadingHTTPServer):
    """Serves inside a `with` block. It reports usage only if told how to count a request."""

    def __init__(self, script: Script, count: Callable[[Json], Tokens] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        # The body of every request, and the reason for each 400.
        self.requests: list[Json] = []
        self.rejections: list[str] = []
        self._script = script
        self._count = count
        self._played = 0
        self._lock = threading.Lock()
        self._partners: dict[str, str] = {}
        # The history behind each response id and conversation id.
        self._held: dict[str, list[Json]] = {}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, path: str, request: Json) -> Json | Iterable[Json]:
        with self._lock:
            self.requests.append(request)
            try:
                if path.endswith("/responses"):
                    whole, stream = self._respond(request), replies.response_events
                elif path.endswith("/chat/completions"):
                    whole, stream = self._complete(request), replies.completion_chunks
                else:
                    raise Rejected(f"{path} is not served")
            except Rejected as rejection:
                self.rejections.append(str(rejection))
                raise
        if self._count:
            whole["usage"] = replies.usage(whole, self._count(request))
        return stream(whole) if request.get("stream") else whole

    def _complete(self, request: Json) -> Json:
        if fault := chat_fault(request["messages"]):
            raise Rejected(fault)
        turn = self._next_turn(request)
        return replies.completion(turn, f"chatcmpl_{self._played}", request["model"])

    def _respond(self, request: Json) -> Json:
        given, conversation = request["input"], request.get("conversation")
        previous = request.get("previous_response_id")
        if previous and previous not in self._held:
            raise Rejected(f"there is no response {previous}")
        new = [{"role": "user", "content": given}] if isinstance(given, str) else given
        items = [*self._held.get(previous or conversation or "", ()), *new]
        if fault := responses_fault(items, self._partners):
            raise Rejected(fault)
        turn = self._next_turn(request)
        for item, after in pairwise(turn):
            if item["type"] == "reasoning":
                self._partners[item["id"]] = after["id"]
        response_id = f"resp_{self._played}"
        self._held[conversation or response_id] = [*items, *turn]
        return replies.response(turn, response_id, request["model"])

    def _next_turn(self, request: Json) -> list[Json]:
        if callable(self._script):
            turn = self._script(request)
        elif self._played < len(self._script):
            turn = self._script[self._played]
        else:
            raise Rejected("the script has no more turns")
        self._played += 1
        return with_ids(turn, self._played)


def _event(data: Json) -> str:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedServer

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            answer = self.server.answer(self.path, request)
        except Rejected as rejection:
            error = {"message": str(rejection), "type": "invalid_request_error"}
            self._send(400, "application/json", json.dumps({"error": error}))
            return
        if isinstance(answer, dict):
            self._send(200, "application/json", json.dumps(answer))
        else:
            self._send(200, "text/event-stream", "".join(map(_event, answer)) + "data: [DONE]\n\n")

    def log_message(self, *_: object) -> None:
        """Requests are kept, not printed."""

    def _send(self, status: int, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
