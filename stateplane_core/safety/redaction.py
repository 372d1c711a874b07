"""Taking common secrets out of text before it is stored.

No library fits a step that runs inside every test run and tool call. detect-secrets takes longer to
import than a small pytest run, and milliseconds for 2 KB; gitleaks and trufflehog are Go programs.

Each pattern starts with a literal, and is compiled only when a text first holds that literal. Each
repeat is bounded or consumed by its match, which keeps the time linear.
"""

import re
from collections.abc import Iterator
from functools import cache

from stateplane_core.safety.named_secrets import (
    QUOTE,
    QUOTED,
    Span,
    assigned,
    compiled,
    is_placeholder,
    looks_random,
)

REDACTED = "[redacted]"

# Keys that their issuer marks: the literal start, and what follows it.
_KEYS = {
    "sk-": (  # OpenAI, Anthropic and others; "sk-" also starts scikit-learn's CSS classes.
        r"(?=(?:[a-z]{1,15}+\d{0,2}+[-_]){0,4}+[_-]*+(?:\w{0,15}[A-Z]|[a-z0-9]{16}|\w{0,9}\d{4}))"
        r"[\w-]{20,}"
    ),
    "sk_": r"(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
    "rk_live_": r"[A-Za-z0-9]{16,}",
    "whsec_": r"[A-Za-z0-9+/]{24,}",
    "gh": r"[pousr]_[A-Za-z0-9]{20,}",  # GitHub
    "github_pat_": r"[A-Za-z0-9]{11}\w{11,}",
    "glpat-": r"[\w-]{20,}",  # GitLab
    "AKIA": r"[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    "ASIA": r"[A-Z0-9]{16}(?![A-Za-z0-9])",
    "AIza": r"[\w-]{30,}",  # Google
    "ya29.": r"[\w-]{20,}",
    "GOCSPX-": r"[\w-]{20,}",
    "xox": r"[abeprs]-[A-Za-z0-9-]{10,}",  # Slack
    "xapp-": r"\d-[A-Za-z0-9-]{10,}",
    "hooks.slack.com/": r"(?:services|workflows)/[A-Za-z0-9/]{20,}",
    "hf_": r"[A-Za-z0-9]{30,}",  # Hugging Face
    "gsk_": r"[A-Za-z0-9]{40,}",  # Groq
    "xai-": r"[A-Za-z0-9]{40,}",
    "lsv2_": r"(?:pt|sk)_[a-f0-9_]{32,}",  # LangSmith
    "npm_": r"[A-Za-z0-9]{30,}",
    "pypi-": r"Ag[\w-]{30,}",
    "dckr_pat_": r"[\w-]{20,}",
    "SG.": r"[\w-]{22}\.[\w-]{22,}",  # SendGrid
    "AGE-SECRET-KEY-": r"[A-Z0-9]{40,}",
    "eyJ": r"(?:[A-Za-z0-9]++[_-]?){1,8}+\.ey[\w-]{8,}+(?:\.[\w-]*)?",  # JSON Web Token
}

_ARGUMENT = rf"""(?:{QUOTED}|(?P<bare>[^\s"'`\\]+))"""
_IN_URL = r"""(?:(?!://)[^\s"'<>])"""

# Places where a secret stands, in lower-case text: the literal start, and what follows it.
_PLACES = {
    "://": (
        rf"""[^\s/:"'<>]{{0,256}}+:(?!\d{{1,5}}[,?#])(?P<bare>[^\s/"'<>]{{1,512}}"""
        # With a slash it must not be a port or a drive, and then a path that holds an "@".
        rf"|(?!(?:\d{{1,5}}|\$?\{{\w*\}}|\$\w+|%[sd]|port|\.\.?)/)(?<!//[a-z]:){_IN_URL}{{1,512}}?)"
        r"@(?=[\w\[$/{])"
    ),
    "authorization": (
        rf"(?:{QUOTE}\]?)?[ ]?[:=,][ ]{{0,4}}b?(?:{QUOTE})?"
        r"(?:(?:basic|bearer|token|bot|apikey|negotiate)[ ]{1,4}(?![a-z]{1,12}[ ][a-z])"
        r"|(?!x-)(?=[a-z_-]{0,40}\d)(?=[\w~+/=-]{16}))(?P<bare>[\w.~+/=-]{3,})"
    ),
    "bearer ": r"(?=[a-z._-]{0,40}\d)(?P<bare>[\w.~+/=-]{16,})",
    "curl ": (
        r"""(?:(?!curl )[^\n]){0,300}?(?<=[ ])(?:-u|--user)[ =]?["']?[\w.@-]{1,99}:"""
        r"""(?P<bare>[^\s"'\\]+)"""
    ),
    # A token in place of a user's name.
    "https://": r"(?=[a-z_]{0,80}\d)(?P<bare>\w{20,512}+)@(?=\w)",
    # A .netrc entry.
    "machine ": r"[\w.-]{1,253}+\s{1,9}+login[ ]\S{1,256}+\s{1,9}+password[ ](?P<bare>\S{1,512})",
    "docker login": rf"[^\n|;&]{{0,200}}?[ ]-p[ ]{_ARGUMENT}",
    "<password>": r"(?P<bare>[^<\s]{1,512})</password>",
    "password": (
        # In SQL, in PHP's `define`, among a pod's variables, and in a sentence.
        rf"""(?:(?:(?<=with password)|(?<=encrypted password)|(?<=login password))[ ](?=')"""
        rf"""|(?<=_password)["'],[ ]?(?=["'][^\s"']{{0,99}}\d[^\s"']{{0,99}}["'][ ]?\))"""
        r"""|(?<=_password)["']?\r?\n[ \t\d]{1,40}value:[ ]"""
        rf"""|[ ]is:?[ ](?=["'`]?(?=\S{{0,40}}[a-z])(?=\S{{0,40}}\d)[^\s(]{{8}})`?){_ARGUMENT}"""
    ),
    "identified ": rf"(?:with \w{{1,40}} )?by[ ](?='){_ARGUMENT}",
    # A .pgpass entry.
    ":5432:": r"[\w*-]{1,63}:[\w*.@-]{1,63}:(?P<bare>\S{1,512})",
    "redis-cli": rf"[^\n|;&]{{0,200}}?[ ](?:-a|--pass)[ ]{_ARGUMENT}",
    "sshpass ": rf"-p[ ]?{_ARGUMENT}",
    "mysql": rf"(?:dump|admin)?[ ](?:(?!mysql)[^\n|;&]){{0,200}}?(?<=[ ])-p(?!assword){_ARGUMENT}",
    "--": (
        r"(?:(?:[a-z]{2,12}-){0,2}(?:password|passwd|passphrase|secret|api-?key)"
        r"|(?:access-|api-|auth-|github-|refresh-)?token)"
        r"(?:=|[ ](?![-\[(|]|(?:options?|flag|argument|is|to|and|or|for|in|with)\b))" + _ARGUMENT
    ),
}

# A server's address has no "@" in its path, so all before the last one is the password.
_SERVERS = ("postgres", "mysql", "mariadb", "mongodb", "redis", "amqp", "mssql")
_SERVER = (
    rf"""[\w+]{{0,20}}://[^\s/:"'<>@]{{0,256}}+:(?!\d{{1,5}}(?:[,?#]|/\w*\?))"""
    rf"(?P<bare>{_IN_URL}{{1,512}})@(?=[\w\[$/{{])"
)
_COOKIE_LIST = (
    rf"(?P<header>cookie(?:{QUOTE}\]?)?[ ]?(?::|[=,](?=[ ]?b?{QUOTE}))[ ]{{0,4}}\[?|--cookie[ =]"
    rf"|curl (?:(?!curl )[^\n]){{0,300}}? -b )b?(?:{QUOTE})?"
)
_COOKIE = r"""(?:;[ ]?)?[\w.$%|\[\]-]{1,200}+=(?:\\?"(?=[^\s";\\]++\\?"))?(?P<value>[^\s;"'\\]*+)"""
_COOKIE += r"""(?:\\?"(?=;))?"""
_TEST_ID_SO_FAR = r"\.py::[\w:]++(?:\[[^\]\n]*+|[ ])\Z"
# Above its traceback, pytest names a test without its file.
_HEADING_SO_FAR = r"_++ (?:ERROR at \w++ of )?(?:\w++\.)*+test\w*+\[[^\]\n]*+\Z"

_PEM_EDGE = r"-----%s [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# Its lines may be numbered, quoted or escaped, and comments may come before the first.
_PEM_BODY = (
    r"(?s)(?:(?!-----).){0,300}?[A-Za-z0-9+/]{40,}+=*+"
    r"(?:[^A-Za-z]{0,24}+(?:[a-z][^A-Za-z]{0,24}+)??[A-Za-z0-9+/]{36,}+=*+"
    r"|(?:(?!-----).){1,120}?[A-Za-z0-9+/]{60,}+=*+){0,1000}+"
)


def redact(text: str) -> str:
    """Replace each secret by a marker. Text without one comes back as the same object."""
    # One character for each of the text's, which `lower` alone does not promise.
    lower = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    spans = [*_private_keys(text), *_keys(text)]
    # A test's id must stay exact, and a password among its parameters is a fixture.
    guesses = (*_placed(text, lower), *assigned(text, lower), *_cookies(text, lower))
    spans += (span for span in guesses if not _in_test_id(text, span[0]))
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join([*parts, text[done:]]) if parts else text


def _in_test_id(text: str, position: int) -> bool:
    nearby = max(0, position - 400)
    start = text.rfind(".py::", nearby, position)
    if start >= 0 and compiled(_TEST_ID_SO_FAR).match(text, start, position):
        return True
    line = text.rfind("\n", nearby, position) + 1 or nearby
    return bool(compiled(_HEADING_SO_FAR).match(text, line, position))


def _private_keys(text: str) -> Iterator[Span]:
    end = 0
    if "PRIVATE KEY" not in text:
        return
    while header := compiled(_PEM_EDGE % "BEGIN").search(text, end):
        # The output may stop before the footer, and code may name both edges with no key between.
        body = compiled(_PEM_BODY).match(text, header.end())
        end = (body or header).end()
        footer = compiled(_PEM_EDGE % "END").search(text, end, end + 300)
        short_body = compiled(r"(?:\s|\\+[rn])+[A-Za-z0-9+/]{3}").match(text, end, end + 40)
        if footer and (body or short_body):
            end = footer.end()
        if end > header.end():
            yield header.start(), end


def _keys(text: str) -> Iterator[Span]:
    for start in _KEYS:
        if start in text:
            yield from (match.span() for match in _key_pattern(start).finditer(text))


@cache
def _key_pattern(start: str) -> re.Pattern[str]:
    literal = re.escape(start)
    # Not in the middle of a word or of base64, though an escaped newline or a colour may end there.
    edge = rf"(?<![A-Za-z0-9]{literal})|(?<=\\[nrt]{literal})|(?<=[\[;\d]\dm{literal})"
    return re.compile(f"{literal}(?:{edge})(?:{_KEYS[start]})", re.ASCII)


def _placed(text: str, lower: str) -> Iterator[Span]:
    for start, rest in (*_PLACES.items(), *((scheme, _SERVER) for scheme in _SERVERS)):
        if start in lower:
            for match in compiled(start + rest).finditer(lower):
                begin, end = match.span("bare" if match["bare"] else "quoted")
                if not is_placeholder(text[begin:end]):
                    yield begin, end


def _cookies(text: str, lower: str) -> Iterator[Span]:
    """Their values. The names stay, and so do the attributes that a server sets."""
    end = 0
    if "cookie" not in lower and "curl " not in lower:
        return
    while header := compiled(_COOKIE_LIST).search(lower, end):
        end = header.end()
        is_set = lower.endswith(("set-", "set_"), 0, header.start())
        while cookie := compiled(_COOKIE).match(text, end):
            end = cookie.end()
            if not is_placeholder(cookie["value"]):
                yield cookie.span("value")
            if is_set:
                break
        if end == header.end() and (bare := compiled(r"[\w.~+/-]{16,}+(?![(\[])").match(text, end)):
            end = bare.end()
            yield from [bare.span()] if looks_random(bare[0]) else []
