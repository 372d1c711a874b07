"""Secrets that only their name gives away, told apart from code, labels and error messages."""

import re
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

# Quotes are escaped once or twice in JSON.
QUOTE = r"""\\{0,3}["']"""
QUOTED = rf"(?P<quote>{QUOTE})(?P<quoted>[^\n]{{0,4096}}?)(?<!\\)(?P=quote)"

# Names that hold a secret, by a word near their end. People choose passwords, so any literal may be
# one. A token or a key has harmless meanings too, so its value must look the part.
_NAME_WORDS = ("pass", "pwd", "secret", "token", "key", "auth", "credential")
_SIGN = (
    r"(?<![^\w.-]key)"
    rf"(?P<rest>word|wd|phrase|_base|s(?<=credentials)|)(?P<closed>{QUOTE}\]?)?"
    r"(?P<sign>(?::[ ]?str)?[ \t]{0,40}+(?:=>|:=|=(?!=))[ \t]{0,8}"
    r"""|[ ]?:(?:[ \t]{1,40}|(?=["'\\])))"""
)
_VALUE = rf"""b?{QUOTED}|(?P<bare>(?:[^\s"'`\\&;]|[&;](?![\w.-]{{1,40}}=|[\s&]|$))+)"""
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
# What a validator says of a field. A phrase with one of these words is no password.
_COMPLAINT = (
    r"(?i)(?<![a-z])(?:too|short|long|weak|required?|requires|invalid|missing|must|should|cannot"
    r"|can't|blank|empty|wrong|incorrect|mismatch|match|expired|error|least|characters|length"
    r"|valid|hidden|masked|filtered|redacted|unset)(?![a-z])"
)
_PROSE = r"(?:(?:[^\W\d_][a-z'\u00e0-\u00ff]*+|\d{1,3}+)(?:[.,:]?[ _]|[.!]?\Z))++\Z"
_COMPARISON = r"(?i)assert|[}\])] [=!]= |expected|received|^E[ ]"
_ARGUMENT_NAME = r"(?<![a-z])(?:pass|pwd|pw|pin|otp|passcode|cookies?|authorization|bearer)\Z"

compiled = cache(re.compile)


def is_placeholder(literal: str) -> bool:
    return bool(compiled(_PLACEHOLDER).match(literal))


def holds_secret(name: str, value: str) -> bool:
    """For a tool's argument. That is data and never code, so its name counts for more."""
    name = compiled(r"(?<=[a-z])(?=[A-Z])|[ ]").sub("_", name[-100:]).lower()
    name = compiled(r"_?(?:\d|confirm(?:ation)?|again|value)\Z").sub("", name)
    known = compiled(_NAME).search(name)
    if not (known or compiled(_ARGUMENT_NAME).search(name)) or (known and known["cursor"]):
        return False
    if len(value) < 3 or is_placeholder(value) or (name == "pwd" and value.startswith("/")):
        return False
    # A parser has tokens too, and `auth` may name a method.
    is_vague = name in ("token", "auth", "credential", "credentials", "pass", "pin")
    return not (is_vague and compiled(r"[A-Za-z_]{1,15}\d?\Z").match(value))


def assigned(text: str, lower: str) -> Iterator[Span]:
    for word in _NAME_WORDS:
        if word not in lower:
            continue
        end = 0
        for sign in compiled(word + _SIGN).finditer(lower):
            if sign.start() < end:
                continue
            name = compiled(_NAME).search(lower, max(0, sign.start() - 13), sign.end("rest"))
            value = name and not name["cursor"] and compiled(_VALUE).match(text, sign.end())
            if name and value:
                start, end = value.span("bare" if value["bare"] else "quoted")
                if _is_secret(sign, value, chosen=bool(name["password"])):
                    yield start, end


def _is_secret(sign: re.Match[str], value: re.Match[str], *, chosen: bool) -> bool:
    """Whether an assigned value is a literal secret, and not code or a label."""
    text, literal = value.string, value["bare"] or value["quoted"]
    if len(literal) < 3 or is_placeholder(literal):
        return False
    before = text[max(0, sign.start() - 120) : sign.end("rest")]
    before = before.rpartition("\n")[2].rpartition("\\n")[2]
    if value["quote"]:
        # As in `grep 'password=' src`, where the quote ends a string.
        if literal[0] == " " and before.count(value["quote"]) % 2 and not sign["closed"]:
            return False
        if compiled(r"[ ]*[+%]|\.(?:join|format)\(").match(text, value.end(), value.end() + 9):
            return False
        if chosen:
            return not _is_label(literal) and not _is_message(literal, value)
        return looks_random(literal)
    if sign["sign"] == "=" and compiled(r"""(?:^|[\s"'])[A-Z][A-Z0-9_]*+\Z""").search(before):
        # A variable of the environment, unless it is an argument in a call.
        is_argument = compiled(r"[\w.]++(?:[(\[].*[)\],]|[,)]+)\Z").match(literal)
        return not is_argument and (chosen or len(literal) >= (16 if literal.isalpha() else 6))
    if compiled(_CODE).match(literal) or (sign["closed"] and literal.isidentifier()):
        return False
    if not chosen:
        return looks_random(literal) and not compiled(_TYPE).match(literal)
    if compiled(r"(?i)(?:\w{0,40}_)?(?:pass(?:word|wd)?|pwd?|secret)\d?\Z").match(literal):
        return literal == "secret" and sign["sign"].strip() != "="
    if compiled(r"[\d!@#$%^&*]").search(literal):
        return len(literal) >= 4
    # A plain word is a variable in code, but a value in a connection string or in YAML.
    if sign["sign"] == "=":
        return bool(compiled(r"(?:[?&;]|\w=[^\s,(]++[ ])\w++\Z").search(before))
    return (
        sign["sign"].strip() == ":"
        and bool(compiled(r"[\s\d:+-]*+[\w.-]++\Z").match(before))
        and text[value.end() : value.end() + 1] in "\r\n\\"
        and not compiled(_TYPE).match(literal)
    )


def _is_label(literal: str) -> bool:
    """A prompt, or the name of the field or variable that holds the secret."""
    return bool(
        compiled(_NAMES_A_SECRET).match(literal)
        and (literal.isupper() or literal.istitle() or " " in literal)
    )


def looks_random(literal: str) -> bool:
    if not compiled(r"[\w.~+/=:|!@#$%^&*-]{8,}\Z", re.ASCII).match(literal):
        return False
    # Names have digits too (sha256, oauth2_token), but few.
    changes = r"[A-Za-z]\d|\d[A-Za-z]|\d{3}|[a-z][A-Z](?![a-z]{2})"
    is_mixed = (
        not literal.islower() and not literal.isupper() and compiled(r"\d{4}").search(literal)
    )
    return len(compiled(changes).findall(literal, 0, 200)) >= (1 if is_mixed else 2)


def _is_message(literal: str, value: re.Match[str]) -> bool:
    """Plain words that a validator says, or that a failed test compares: the exact error."""
    if not compiled(_PROSE).match(literal) or literal.isdigit():
        return False
    start, end = value.span()
    before = value.string[max(0, start - 300) : start].rpartition("\n")[2]
    line = before + value.string[end : end + 300].partition("\n")[0]
    return bool(compiled(_COMPLAINT).search(literal) or compiled(_COMPARISON).search(line))
