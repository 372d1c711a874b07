"""Making a tool call fit to store. An argument's name can show that its value is a secret."""

from collections.abc import Iterator, Mapping

from stateplane_core.safety.named_secrets import holds_secret
from stateplane_core.safety.redaction import REDACTED
from stateplane_core.safety.storable import MAX_NESTING, map_strings, storable

# Forms and headers come as pairs: one of these says which field, and one of those what goes in it.
_FIELDS = ("name", "key", "header", "field", "label", "element", "selector")
_FILLINGS = ("value", "text")
# A shorter secret, or a plain word, also occurs by chance.
_LEAST_TO_LOOK_FOR = 6
_MOST_TO_LOOK_FOR = 50


def storable_call(arguments: Mapping[str, object], output: str) -> tuple[dict[str, object], str]:
    """A secret among the arguments also leaves the other arguments, and the output."""
    found: list[str] = []
    hidden = {name: _hidden(value, names, found, 1) for name, value, names in _named(arguments, ())}
    telling = (each for each in found if len(each) >= _LEAST_TO_LOOK_FOR and not _is_word(each))
    secrets = sorted(set(telling), key=lambda each: (-len(each), each))[:_MOST_TO_LOOK_FOR]

    def safe(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, REDACTED)
        return storable(text)

    return map_strings(hidden, safe), safe(output)


def _named(
    mapping: Mapping[str, object], outer: tuple[str, ...]
) -> Iterator[tuple[str, object, tuple[str, ...]]]:
    """Each entry, with every name that says what its value is."""
    fields = [field for name in _FIELDS if isinstance(field := mapping.get(name), str)]
    labels = [field.lower().rstrip("\"'] ").removesuffix(" field") for field in fields]
    labels = [label.removesuffix(" input").removesuffix(" textbox") for label in labels]
    # Each cookie in a jar is a secret, whatever it is called.
    jar = [name for name in outer if name.lower() == "cookies"]
    for name, value in mapping.items():
        inherited = [*labels, *outer] if name in _FILLINGS else [] if fields else jar
        yield name, value, (str(name), *inherited)


def _hidden(value: object, names: tuple[str, ...], found: list[str], depth: int) -> object:
    if depth > MAX_NESTING or value is None or isinstance(value, (bool, float)):
        return value
    if isinstance(value, Mapping):
        entries = _named(value, names)
        return {name: _hidden(each, own, found, depth + 1) for name, each, own in entries}
    if isinstance(value, (list, tuple)):
        return [_hidden(each, names, found, depth + 1) for each in value]
    text = str(value)
    if not any(holds_secret(name, text) for name in names):
        return value
    found.append(text)
    return REDACTED


def _is_word(text: str) -> bool:
    return text.isalpha() and text.islower() and len(text) < 12
