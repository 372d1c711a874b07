"""Taking common secrets out of text before it is stored.

No library fits a step that runs inside every test run and tool call. detect-secrets takes longer to
import than a small pytest run, and milliseconds for 2 KB; gitleaks and trufflehog are Go programs.

Each pattern starts with a literal, and is compiled only when a text first holds that literal. Each
repeat is bounded or consumed by its match, which keeps the time linear.
"""

import re
from collections.abc import Iterator
from functools import cache

REDACTED = "[redacted]"

Span = tuple[int, int]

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

# Quotes are escaped once or twice in JSON.
_QUOTE = r"""\\{0,3}["']"""
_QUOTED = rf"(?P<quote>{_QUOTE})(?P<quoted>[^\n]{{0,4096}}?)(?<!\\)(?P=quote)"
_ARGUMENT = rf"""(?:{_QUOTED}|(?P<bare>[^\s"'`\\]+))"""

# Places where a secret stands, in lower-case text: the literal start, and what follows it.
_PLACES = {
    "://": r"""[^\s/:"'<>]{0,256}+:(?!\d{1,5}[,?#])(?P<bare>[^\s/"'<>]{1,512})@(?=[\w\[$/{])""",
    "authorization": (
        rf"(?:{_QUOTE}\]?)?[ ]?[:=,][ ]{{0,4}}b?(?:{_QUOTE})?"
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
    "sshpass ": rf"-p[ ]?{_ARGUMENT}",
    "mysql": rf"(?:dump|admin)?[ ](?:(?!mysql)[^\n|;&]){{0,200}}?(?<=[ ])-p(?!assword){_ARGUMENT}",
    "--": (
        r"(?:(?:[a-z]{2,12}-){0,2}(?:password|passwd|passphrase|secret|api-?key)"
        r"|(?:access-|api-|auth-|github-|refresh-)?token)"
        r"(?:=|[ ](?![-\[(|]|(?:options?|flag|argument|is|to|and|or|for|in|with)\b))" + _ARGUMENT
    ),
}

# Names that hold a secret, by a word near their end. People choose passwords, so any literal may be
# one. A token or a key has harmless meanings too, so its value must look the part.
_NAME_WORDS = ("pass", "pwd", "secret", "token", "key", "auth", "credential")
_SIGN = (
    r"(?<![^\w.-]key)"
    rf"(?P<rest>word|wd|phrase|_base|s(?<=credentials)|)(?P<closed>{_QUOTE}\]?)?"
    r"(?P<sign>(?::[ ]?str)?[ \t]{0,40}+(?:=>|:=|=(?!=))[ \t]{0,8}"
    r"""|[ ]?:(?:[ \t]{1,40}|(?=["'\\])))"""
)
_VALUE = rf"""b?{_QUOTED}|(?P<bare>(?:[^\s"'`\\&;]|[&;](?![\w.-]{{1,40}}=|[\s&]|$))+)"""
_NAME = (
    r"(?:(?P<password>pass(?:word|wd|phrase)|secret(?:[_.-]?key(?:_base)?)?"
    r"|(?:db|mysql|smtp|mail|user|admin|redis|ftp|root|auth)[_.-]?(?:pass|pwd))"
    r"|(?P<cursor>(?:page|pagination|next|continuation|sync|cancel|idempotency)_?token)"
    r"|token|auth|credentials?|(?:api|access|private|signing|encryption|master|account|app"
    r"|auth|client|licen[sc]e|subscription|service)[_.-]?key)\Z"
)
_PLACEHOLDER = (
    r"(?i:\[redacted\]|[$%]\(|\$\{|\$\d\Z|%s|%\w+%\Z|\{.*\}\Z|\{\{|<.*>|x+\Z|\W*\Z|your[ _-]"
    r"|[\w-]{1,10}\.\.\.\Z|fileb?://"
    r"|(?:none|null|nil|true|false|yes|no|on|off|undefined|required|optional|pass)\Z)"
    r"|\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+)\Z"
    r"|(?:[A-Z]+_)*(?:PASS|PASSWORD|PASSWD|SECRET|TOKEN|KEY|TEXT|STRING|VALUE)[\],]*\Z"
)
_CODE = r"[A-Za-z_][\w.]*+[(\[<]|[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)++[,)\]}:]*\Z|\w++[,)\]}:]|[(\[{*]"
_TYPE = r"(?:str|string|bytes|bool|boolean|int|any|text|unknown|(?:[A-Z][a-z]++\d*+)+)\Z"
_NAMES_A_SECRET = r"(?i)[a-z_ .:/-]{0,80}(?:password|passwd|secret|token|key)[a-z_ .:/-]{0,80}\Z"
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

_compiled = cache(re.compile)


def redact(text: str) -> str:
    """Replace each secret by a marker. Text without one comes back as the same object."""
    # One character for each of the text's, which `lower` alone does not promise.
    lower = (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()
    spans = [*_private_keys(text), *_keys(text)]
    # A test's id must stay exact, and a password among its parameters is a fixture.
    guesses = (*_placed(text, lower), *_assigned(text, lower))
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
    if start >= 0 and _compiled(_TEST_ID_SO_FAR).match(text, start, position):
        return True
    line = text.rfind("\n", nearby, position) + 1 or nearby
    return bool(_compiled(_HEADING_SO_FAR).match(text, line, position))


def _private_keys(text: str) -> Iterator[Span]:
    end = 0
    if "PRIVATE KEY" not in text:
        return
    while header := _compiled(_PEM_EDGE % "BEGIN").search(text, end):
        # The output may stop before the footer, and code may name both edges with no key between.
        body = _compiled(_PEM_BODY).match(text, header.end())
        end = (body or header).end()
        footer = _compiled(_PEM_EDGE % "END").search(text, end, end + 300)
        short_body = _compiled(r"(?:\s|\\+[rn])+[A-Za-z0-9+/]{3}").match(text, end, end + 40)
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
    for start, rest in _PLACES.items():
        if start in lower:
            for match in _compiled(start + rest).finditer(lower):
                begin, end = match.span("bare" if match["bare"] else "quoted")
                if not _compiled(_PLACEHOLDER).match(text[begin:end]):
                    yield begin, end


def _assigned(text: str, lower: str) -> Iterator[Span]:
    for word in _NAME_WORDS:
        if word not in lower:
            continue
        end = 0
        for sign in _compiled(word + _SIGN).finditer(lower):
            if sign.start() < end:
                continue
            name = _compiled(_NAME).search(lower, max(0, sign.start() - 13), sign.end("rest"))
            value = name and not name["cursor"] and _compiled(_VALUE).match(text, sign.end())
            if name and value:
                start, end = value.span("bare" if value["bare"] else "quoted")
                if _is_secret(sign, value, chosen=bool(name["password"])):
                    yield start, end


def _is_secret(sign: re.Match[str], value: re.Match[str], *, chosen: bool) -> bool:
    """Whether an assigned value is a literal secret, and not code or a label."""
    text, literal = value.string, value["bare"] or value["quoted"]
    if len(literal) < 3 or _compiled(_PLACEHOLDER).match(literal):
        return False
    before = text[max(0, sign.start() - 120) : sign.end("rest")]
    before = before.rpartition("\n")[2].rpartition("\\n")[2]
    if value["quote"]:
        if _compiled(r"[ ]*[+%]|\.(?:join|format)\(").match(text, value.end(), value.end() + 9):
            return False
        if chosen:
            return not _is_label(literal)
        return _looks_random(literal)
    if sign["sign"] == "=" and _compiled(r"""(?:^|[\s"'])[A-Z][A-Z0-9_]*+\Z""").search(before):
        # A variable of the environment, unless it is an argument in a call.
        is_argument = _compiled(r"[\w.]++(?:[(\[].*[)\],]|[,)]+)\Z").match(literal)
        return not is_argument and (chosen or len(literal) >= (16 if literal.isalpha() else 6))
    if _compiled(_CODE).match(literal) or (sign["closed"] and literal.isidentifier()):
        return False
    if not chosen:
        return _looks_random(literal) and not _compiled(_TYPE).match(literal)
    if _compiled(r"(?i)(?:\w{0,40}_)?(?:pass(?:word|wd)?|pwd?|secret)\d?\Z").match(literal):
        return literal == "secret" and sign["sign"].strip() != "="
    if _compiled(r"[\d!@#$%^&*]").search(literal):
        return len(literal) >= 4
    # A plain word is a variable in code, but a value in a connection string or in YAML.
    if sign["sign"] == "=":
        return bool(_compiled(r"(?:[?&;]|\w=[^\s,(]++[ ])\w++\Z").search(before))
    return (
        sign["sign"].strip() == ":"
        and bool(_compiled(r"[\s\d:+-]*+[\w.-]++\Z").match(before))
        and text[value.end() : value.end() + 1] in "\r\n\\"
        and not _compiled(_TYPE).match(literal)
    )


def _is_label(literal: str) -> bool:
    """A prompt, or the name of the field or variable that holds the secret."""
    return bool(
        _compiled(_NAMES_A_SECRET).match(literal)
        and (literal.isupper() or literal.istitle() or " " in literal)
    )


def _looks_random(literal: str) -> bool:
    if not _compiled(r"[\w.~+/=:|!@#$%^&*-]{8,}\Z", re.ASCII).match(literal):
        return False
    # Names have digits too (sha256, oauth2_token), but few.
    changes = r"[A-Za-z]\d|\d[A-Za-z]|\d{3}|[a-z][A-Z](?![a-z]{2})"
    return len(_compiled(changes).findall(literal, 0, 200)) >= 2
