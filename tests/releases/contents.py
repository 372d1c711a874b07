"""What a store means, as JSON: the part that no later release may read differently.

The wording of a new context may change between releases. Its inputs may not: the state, and each
cut's policy and query.
"""

from stateplane_core.events.payloads import PromptSent
from stateplane_core.log.journal import Journal
from stateplane_core.window.layout import load_layout


def contents(store):
    return {name: session_contents(store, name) for name, _ in store.sessions()}


def session_contents(store, name):
    journal = Journal(store, name, "default")
    events = list(journal.events())

    def state(event, at=None):
        seen = Journal(store, name, event.workspace).state(at, event.branch)
        return seen.model_dump(mode="json")

    views = {f"{event.workspace} {event.branch}": event for event in events}
    prompts = [event for event in events if isinstance(event.payload, PromptSent)]
    return {
        "states": {view: state(event) for view, event in views.items()},
        "cuts": {
            str(event.number): {
                **event.payload.cut.model_dump(mode="json"),
                "state": state(event, event.payload.as_of),
            }
            for event in prompts
            if event.payload.cut
        },
        "blocks": {str(event.number): _blocks(journal, event.number) for event in prompts[-3:]},
        "texts": {
            hash: journal.blob(hash) for event in events for hash in event.payload.blob_hashes()
        },
    }


def _blocks(journal, prompt):
    layout = load_layout(journal, prompt)
    return layout and [layout.digest, *([block.at, block.text] for block in layout.blocks)]


def differences(expected, actual, path=""):
    """Where `actual` departs from `expected`. A later release may add fields, and nothing else."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in actual:
                yield from differences(value, actual[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is missing"
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif expected != actual:
        yield f"{path} was {expected!r}, and is {actual!r}"
