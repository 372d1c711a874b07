"""Prompts in the log: each one's window, and the provider's counts for it."""

from stateplane_core.base.warn import Warner
from stateplane_core.events.envelope import Origin, origin_of
from stateplane_core.events.payloads import Payload, PromptSent, UsageReported
from stateplane_core.log.journal import Journal
from stateplane_core.recording.words import Unwritten
from stateplane_core.state.ledger import Ledger, put
from stateplane_core.transcript.usage import Counts
from stateplane_core.window.blocks import Window
from stateplane_core.window.layout import load_layout, prompt_at, stored_form

# A cache only: whatever falls out is read again from the log.
_WINDOWS_KEPT = 32
# By now any provider's cache would have been hit.
_LONG_RUN_PROMPTS, _LONG_RUN_TOKENS = 12, 150_000
_NO_CACHE_HITS = (
    "the provider has reported no cache hit in this long run, so every token is billed in full. "
    "Claude caches only when asked: add cache_control, or AnthropicPromptCachingMiddleware. "
    "If there is no cache, set cache_read_price=1 and cache_write_price=1 in the policy."
)


class PromptLog:
    def __init__(self, journal: Journal, *, expects_cache: bool) -> None:
        # The event of the request that was prepared last, or 0 if a fault kept it out of the log.
        self.newest: int | None = None
        self._journal = journal
        self._expects_cache = expects_cache
        self._windows: dict[int, Window] = {}
        self._warner = Warner()

    def write(self, prompt: PromptSent, window: Window, origin: Origin, words: Unwritten) -> int:
        """The words go first, in the same write."""
        fields, texts = stored_form(window.layout)
        number = self._journal.write(
            lambda _: [*words.payloads(self._journal), prompt.model_copy(update=fields)],
            origin,
            texts | words.texts,
        )
        written = window._replace(layout=window.layout.written_at(number))
        put(self._windows, number, written, _WINDOWS_KEPT)
        self.newest = number
        return number

    def window(self, prompt: int | None) -> Window | None:
        if prompt is None or prompt in self._windows:
            return self._windows.get(prompt or 0)
        if (layout := load_layout(self._journal, prompt)) is None:
            return None
        last = layout.blocks[-1]
        facts = next(block for block in reversed(layout.blocks) if not block.is_rules_only)
        event = prompt_at(self._journal, last.event)[0]
        branch = event.branch
        told = self._journal.state(facts.as_of, branch, event.sub_agent)
        if last.as_of != facts.as_of:
            rules = self._journal.state(last.as_of, branch).constraints
            told = told.model_copy(update={"constraints": rules})
        return Window(layout, told)

    def write_usage(self, prompt: int, counts: Counts) -> int:
        """A prompt that is sent twice counts once."""
        event, sent = prompt_at(self._journal, prompt)
        estimate = sent.full_tokens if sent.observe_only else sent.sent_tokens
        usage = UsageReported(prompt=prompt, estimated_tokens=estimate, **counts._asdict())

        def build(_: Ledger) -> list[Payload]:
            return [] if self._journal.find(usage.lookup_keys()) else [usage]

        number = self._journal.write(build, origin_of(event))
        if self._expects_cache and not counts.cached_tokens:
            self._warn_if_never_cached()
        return number

    def usage(self, prompt: int | None) -> UsageReported | None:
        return usage_for(self._journal, prompt)

    def _warn_if_never_cached(self) -> None:
        with self._journal.lock:
            total = self._journal.ledger().usage
        is_long = total.reported_prompts >= _LONG_RUN_PROMPTS
        if is_long and total.input_tokens >= _LONG_RUN_TOKENS and not total.cached_tokens:
            self._warner.once("cache", _NO_CACHE_HITS)


def usage_for(journal: Journal, prompt: int | None) -> UsageReported | None:
    number = journal.find([f"usage:{prompt}"]).get(f"usage:{prompt}")
    event = journal.event(number) if number else None
    return event.payload if event and isinstance(event.payload, UsageReported) else None
