"""What a user's path or URL names, and how to show it without a password."""

import os
import re
from urllib.parse import unquote

from stateplane_core.base.errors import InvalidInputError

_POSTGRES = ("postgresql://", "postgres://")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+._-]+(?=://)")
# Meant for a database, and so may hold a password, but would otherwise be taken for a file's name.
_NEARLY_A_URL = re.compile(r"(?i)^\W*postgres(ql)?(:|//)|://|(^|\s)(password|host|dbname)\s*=")
_HOST = r"(?:\[[0-9A-Za-z:.%]+\]|[\w.%~-]*)(?::\d{0,5})?"
_PARAMETER = r"[\w%]+=[^&=]*"
_URL = (
    r"(?P<scheme>\w+://)(?:(?P<user>[^:@/?]*)(?::(?P<password>[^@/]*))?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^?@:&=]*)?)"
    rf"(?:\?(?P<query>(?:{_PARAMETER}(?:&{_PARAMETER})*&?)?))?"
)
_SECRET_PARAMETER = re.compile(r"(?i)pass(?!file)|pwd|secret|token|^scram_")


def is_postgres(target: str) -> bool:
    return target.startswith(_POSTGRES)


def label_of(target: str | os.PathLike[str]) -> str:
    """The absolute path, or the URL without any password. It names the same store."""
    text = os.fspath(target) if isinstance(target, str | os.PathLike) else None
    if not isinstance(text, str) or not text.strip() or "\0" in text or text == ":memory:":
        raise InvalidInputError("the store must be a file's path or a postgresql:// URL")
    if is_postgres(text.strip()):
        return split_url(text.strip())[0]
    if scheme := _SCHEME.match(text):
        raise InvalidInputError(
            f"cannot use a {scheme[0]}:// URL as the store. "
            "Give a file's path or a postgresql:// URL."
        )
    if _NEARLY_A_URL.search(text):
        raise malformed_url()
    return os.path.abspath(os.path.expanduser(text))


def split_url(url: str) -> tuple[str, list[str]]:
    """The URL without its secrets, and the secrets, both as typed and decoded."""
    parts = re.fullmatch(_URL, url)
    # With no "/" before the query, libpq takes an "@" in it for the end of the user's name.
    if not parts or re.match(r"\w+://[^/@]*\?[\w%]+=[^/]*@", url):
        raise malformed_url()
    secrets = [parts["password"]]
    kept: list[str] = []
    for parameter in filter(None, (parts["query"] or "").split("&")):
        name, _, value = parameter.partition("=")
        if _SECRET_PARAMETER.search(unquote(name)):
            secrets.append(value)
        elif "@" in value and name != "user":
            # The tail of a password that holds a bare "/" and "?".
            raise malformed_url()
        else:
            kept.append(parameter)
    user = f"{parts['user']}@" if parts["user"] else ""
    query = f"?{'&'.join(kept)}" if kept else ""
    label = f"{parts['scheme']}{user}{parts['place']}{query}"
    return label, [form for secret in secrets if secret for form in (secret, unquote(secret))]


def malformed_url() -> InvalidInputError:
    # Any part of a malformed URL may be the password, so none of it is shown.
    return InvalidInputError(
        "the store's URL is malformed. Write postgresql://user:password@host:port/database, "
        "and percent-encode any @ / ? & = or % in the password."
    )
