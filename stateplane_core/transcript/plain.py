"""The three formats that a hand-written loop may pass, told apart message by message."""

from collections.abc import Mapping, Sequence
from typing import Any

from stateplane_core.transcript.chat import CHAT
from stateplane_core.transcript.items import Codec, Item
from stateplane_core.transcript.parts import fields_of, parts_in
from stateplane_core.transcript.responses import RESPONSES


class PlainCodec:
    """A transcript's first messages fit every format, so no choice is made for all of it."""

    def plain(self, message: Any) -> Any:
        return fields_of(message)

    def read(self, message: Any) -> Item:
        return _codec_of(message).read(message)

    def block(self, text: str) -> Any:
        return CHAT.block(text)

    def with_results(self, message: Any, texts: Sequence[str | None]) -> Any:
        return _codec_of(message).with_results(message, texts)

    def with_arguments(self, message: Any, arguments: Sequence[str | None]) -> Any:
        return _codec_of(message).with_arguments(message, arguments)

    def without_thinking(self, message: Any) -> Any:
        return _codec_of(message).without_thinking(message)

    def without_attachments(self, message: Any) -> Any:
        return _codec_of(message).without_attachments(message)

    def without_results(self, message: Any) -> Any:
        return _codec_of(message).without_results(message)


def _codec_of(message: Any) -> Codec[Any]:
    fields = fields_of(message)
    if not isinstance(fields, Mapping):
        return CHAT
    if "role" not in fields and isinstance(fields.get("type"), str):
        return RESPONSES
    kinds = (part.get("type") for part in parts_in(fields.get("content")))
    is_responses = any(kind in ("input_image", "input_file") for kind in kinds)
    return RESPONSES if is_responses and fields.get("role") == "user" else CHAT


PLAIN = PlainCodec()
