"""Responses input items, which the SDK uses for every kind of model."""

from typing import Any

from agents import get_conversation_history_wrappers

from stateplane_core.adapter_api import Item, ResponsesCodec


class ItemCodec(ResponsesCodec):
    def read(self, message: Any) -> Item:
        item = super().read(message)
        # A handoff can fold the user's words into an assistant message, which then must stay.
        is_folded = f"\n{get_conversation_history_wrappers()[0]}\n" in item.text
        is_sdks = is_folded and isinstance(self.plain(message).get("content"), str)
        return item._replace(role="system") if is_sdks and item.role == "assistant" else item


ITEMS = ItemCodec()
