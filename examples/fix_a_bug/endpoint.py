"""Where the model is, and a record of what really went over the wire to it."""

import json
from dataclasses import dataclass, field
from typing import Any

from openai import DefaultAsyncHttpxClient, DefaultHttpxClient


@dataclass(frozen=True)
class Endpoint:
    """Agents speak Chat Completions to it, which every compatible server has."""

    model: str
    base_url: str | None
    api_key: str
    # The messages of each request.
    sent: list[list[dict[str, Any]]] = field(default_factory=list)
    # A proxy from the environment could not reach the scripted server.
    use_proxy: bool = True

    def http_client(self) -> DefaultHttpxClient:
        return DefaultHttpxClient(event_hooks={"request": [self._keep]}, trust_env=self.use_proxy)

    def async_http_client(self) -> DefaultAsyncHttpxClient:
        async def keep(request: Any) -> None:
            self._keep(request)

        return DefaultAsyncHttpxClient(event_hooks={"request": [keep]}, trust_env=self.use_proxy)

    def _keep(self, request: Any) -> None:
        messages = json.loads(request.content)["messages"]
        # A retry is the same request.
        if [messages] != self.sent[-1:]:
            self.sent.append(messages)
