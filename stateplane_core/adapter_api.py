"""All that an adapter may use of the core. An adapter only translates, in four steps.

1. Write a `Codec`. It reads each of the framework's messages as an `Item`, which holds the `Call`s
   that the model made or their `Result`s, and it makes the changed copies that a request needs.
   `CHAT` and `ResponsesCodec` do that for plain dicts. `parts` reads and changes content that is a
   string or a list of typed parts.
2. Before each model call, take a `Prompt` from `host_of(session).prepare(history, codec)` and send
   its messages in place of the history. Afterwards give its event and the reply to
   `Host.record_usage` and `Host.record_reply`. The framework's own history must stay as it was:
   `is_block` knows the messages that we add. If no session will open, send
   `without_any_thinking(history, codec)`.
3. Run each tool inside `Host.wired()`, and then give its call and result to
   `Host.record_answered`. To protect paths, ask `Host.refusal` first.
4. Offer the model `tools_for(session)`, and answer its calls to them with `run_tool`.

These calls turn a fault of ours into a warning. Put the adapter's own work in `Host.guarded()`,
and raise only at set-up: `InvalidInputError` for a bad argument, `MissingExtraError` for a
framework that is not installed.
"""

from collections.abc import Mapping
from typing import Any

from stateplane_core.base.errors import InvalidInputError, MissingExtraError, StoreError
from stateplane_core.base.locks import Lock
from stateplane_core.base.text import fingerprint
from stateplane_core.base.warn import Warner
from stateplane_core.context.wording import is_block
from stateplane_core.engine.arguments import protect as checked_protect
from stateplane_core.engine.host import Actor, Host, SubAgent, origin_for
from stateplane_core.model_tools import AGENT_TOOLS, Answer, ModelTool
from stateplane_core.safety.storable import as_text
from stateplane_core.session import StatePlaneSession, host_of
from stateplane_core.transcript import parts
from stateplane_core.transcript.chat import CHAT, as_tool_item
from stateplane_core.transcript.items import Call, Codec, Item, Reasoning, Result
from stateplane_core.transcript.responses import ResponsesCodec
from stateplane_core.transcript.responses_tools import call_in, result_in
from stateplane_core.window.fallback import without_any_thinking
from stateplane_core.window.prompter import Prompt

__all__ = [
    "CHAT",
    "Actor",
    "Call",
    "Codec",
    "Host",
    "InvalidInputError",
    "Item",
    "Lock",
    "MissingExtraError",
    "ModelTool",
    "Prompt",
    "Reasoning",
    "ResponsesCodec",
    "Result",
    "StoreError",
    "SubAgent",
    "Warner",
    "as_text",
    "as_tool_item",
    "call_in",
    "checked_protect",
    "fingerprint",
    "host_of",
    "is_block",
    "parts",
    "result_in",
    "run_tool",
    "tools_for",
    "without_any_thinking",
]


def tools_for(session: StatePlaneSession | None) -> tuple[ModelTool, ...]:
    """The tools to offer the model: none if the session only observes, all if it is not known."""
    return () if session and host_of(session).observes_only else AGENT_TOOLS


def run_tool(
    tool: ModelTool,
    session: StatePlaneSession | None,
    arguments: str | Mapping[str, Any],
    actor: Actor = None,
) -> Answer:
    """`arguments` may be JSON text. A fault, or a session that did not open, is a failed answer."""
    if session:
        with host_of(session).guarded():
            return tool.answer(session, arguments, origin_for(actor))
    return Answer.error(f"{tool.name} is not working just now. Go on without it.")
