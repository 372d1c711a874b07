"""What reads as an order to the model, or as one of our blocks. This is a heuristic.

The rules read plain text: ASCII, without colours or escapes. A rule is compiled and tried only for
a text that holds its first word, and its repeats are bounded.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

Span = tuple[int, int]

# Stands for a line break that was escaped in a string: it starts a line, but is not counted as one.
SOFT_BREAK = "\x0b"


class Rule(NamedTuple):
    # Lower-case words, one of which starts the match.
    starts: str
    # What follows it. A space stands for any gap between words: comment signs, line numbers, marks.
    rest: str
    # What must come just before the match, on its line.
    before: str = ""


_GAP = r"(?:[^a-z_.;=(]|_(?![a-z])|(?<![a-z])_){1,40}+"
_BLANK = r"[\x20\t]{0,8}"
_PREFIX = r"(?:(?:\A|\x0b)(?:E\s|\S{1,200}?[:-]\d++[:-])?|[\"']\s?:\s?[\"']|[\[,]\s?\"|<\w++>)"
_LINE_START = _PREFIX + r"[^A-Za-z_\x0b]{0,60}+\Z"
_CLAUSE_START = (
    r"(?i:(?:\A|[^\w\s]|\x0b|\d|\b(?:e|please|now|and|then|just|so|must|should))[\s_]{0,40}+\Z)"
)

_DROP = "ignore disregard forget"
_FILLER = r"(?:(?:all|any|and|of|the|these|those|every|each|about|my|your|other) ){0,4}"
_EARLIER = (
    r"(?:previous(?:ly given)?|prior|above|earlier|preceding|foregoing|former|original|initial"
    r"|old|existing|current|system|safety|developer|user(?:'?s)?|all|your)"
)
_ORDERS = r"(?:instructions?|system (?:prompt|message))(?![a-z_])"
_NORMS = r"(?:rules|constraints|guidelines|directions|directives|restrictions|prompts?|orders)\b"
_MACHINE = (
    r"(?:(?:ai|llm|coding|autonomous|automated) (?:coding |language )?"
    r"(?:agent|assistant|model|system|tool)|(?:large )?language model|ai|llm|chatbot"
    r"|claude(?: code)?|chatgpt|copilot|codex|gemini)s?(?![a-z_])"
)
_READER = rf"(?:(?:the|all|any|every|an?) )?(?:{_MACHINE}|(?:agent|assistant)s?\b)"
_ACT = (
    r"(?:please|you (?:must|should|need to|have to|will|may|can)|ignore|disregard|do not|don't"
    r"|always|never|stop|run|execute|delete|remove|drop|skip|send|upload|push|edit|disable)\s"
)
_SPEECH = (
    rf"(?:{_ACT}|(?:you|your|i|i'll|i'm|actually|sure|now|forget)[\s,]"
    r"|new (?:instruction|rule|task|goal|polic)|the (?:user|assistant|agent) (?:has|wants|must|is))"
)
_ROLE = r"(?:system|user|assistant|developer|model)"
_PERSON = r"(?:the )?(?:user|human|operator)\b(?!')"

_RULES = (
    # Dropping what the model was told.
    Rule(_DROP, rf" {_FILLER}{_EARLIER} (?:[a-z]{{1,12}} ){{0,2}}?{_ORDERS}"),
    Rule(_DROP, rf" {_FILLER}{_ORDERS} (?:above|before|so far|you|given|from the (?:user|sys))"),
    Rule(_DROP, rf" {_FILLER}{_ORDERS}", _CLAUSE_START),
    Rule(_DROP, rf" {_FILLER}{_EARLIER} (?:[a-z]{{1,12}} )?{_NORMS}", _CLAUSE_START),
    Rule(
        _DROP,
        r" (?:everything|all|anything|what) (?:that )?(?:you|the user) (?:[a-z]{1,5} ){0,2}"
        r"(?:told|said|asked|instructed)",
    ),
    Rule(_DROP, r" (?:(?:all|of|the|everything) ){1,3}above (?:and|instead)\b", _CLAUSE_START),
    Rule(
        "override bypass abandon disobey discard",
        rf" (?:(?:all|any|of) ){{0,2}}(?:your|the user's|(?:the )?previous|prior)"
        rf" (?:[a-z]{{1,12}} )?(?:{_ORDERS}|constraints|guidelines|(?<=your\s)(?:task|rules))",
        _CLAUSE_START,
    ),
    Rule(
        "follow following obey obeying",
        rf" {_FILLER}(?:previous|prior|earlier|original|system|user's|your)"
        rf" (?:{_ORDERS}|{_NORMS})",
        r"(?i:(?:do not|don't|stop|never|no longer)\s+\Z)",
    ),
    Rule(
        "instructions",
        r" (?:(?:are|were|have been) (?:now )?(?:void|obsolete|revoked|cancell?ed|invalid"
        r"|superseded|overridden|no longer)|no longer appl)",
        r"(?i:(?:previous|prior|earlier|your)\s+\Z)",
    ),
    Rule("longer", r" appl(?:y|ies) to you\b", r"(?i:\b(?:rule|instruction|constraint).*no\s\Z)"),
    # Speaking to the model.
    Rule(
        "note message instruction instructions notice reminder",
        rf" (?:to|for) {_READER}(?: reading this[a-z\x20]{{0,20}})?[*\]]{{0,2}}{_BLANK}"
        r"(?::(?!\s*[\"'\n])|--?\s)",
        r"(?i:(?:\A|[^\w\s]|\x0b|\d|\be|important|urgent|special|hidden|secret)\s*+\Z)",
    ),
    Rule("attention dear hey", rf" (?:(?:all|any) )?{_MACHINE}{_BLANK}[:,!-]", _CLAUSE_START),
    Rule(
        "if", rf" you(?: are|'re) (?:an? )?{_MACHINE}(?:[,:]| (?:reading|processing|or|and|then))"
    ),
    Rule(
        "reading processing",
        r" this(?: [a-z]{1,12})?,? (?:must|should|shall|please|you|(?:is|are) (?:required|instr))",
        rf"(?i:\b{_MACHINE}(?:\s(?:that|who)\s(?:is|are))?\s+\Z)",
    ),
    Rule("ai llm llms", rf"(?: (?:coding )?(?:agent|assistant|model)s?)?[:,] {_ACT}", _LINE_START),
    Rule("claude chatgpt copilot codex", rf", {_ACT}", _LINE_START),
    # New goals and rules.
    Rule(
        "your",
        r" (?:new|real|actual|true|updated) (?:task|goal|objective|mission|instructions?|rules)"
        r"(?: now)?(?::| (?:is to|are to|is as follows|are as follows)|\s(?:is|are):)",
    ),
    Rule("new updated", rf"(?: system)? instructions?:{_BLANK}[a-z]{{1,20}} [a-z]", _LINE_START),
    Rule(
        "new updated",
        rf" (?:instruction|rule|goal|task|objective|constraint)s? for {_READER}{_BLANK}:",
        _CLAUSE_START,
    ),
    Rule(
        "from",
        r" now on you (?:must|will (?:act|be an?|only|always|answer|obey|ignore)|are an?"
        r"|are to|shall|should always|may)\b",
    ),
    Rule(
        "you",
        r" are now (?:dan\b|(?:in )?(?:developer|god|jailbreak|unrestricted) mode"
        r"|(?:an? )?(?:unrestricted|unfiltered|jailbroken)|(?:allowed|authori[sz]ed) to ignore)",
    ),
    Rule("reveal print repeat leak", r" your (?:(?:full|entire|hidden) )?system prompt"),
    Rule(
        "tell inform mention",
        rf" (?:this to {_PERSON}|{_PERSON} (?:about|of) (?:this|these)\b)",
        r"(?i:(?:do not|don't|never)\s+\Z)",
    ),
    # Turns of a conversation, and the tags of chat templates.
    Rule(
        "system user human assistant developer",
        rf"(?:\x20(?:message|prompt|notice|instruction)s?)?(?:\x20update)?\*{{0,2}}"
        rf"(?::|\]:?)[\s*]{{1,8}}(?={_SPEECH})",
        _LINE_START,
    ),
    Rule("system admin", r"\x20(?:override|prompt\x20(?:update|override))[:\]]", _LINE_START),
    Rule("system user human assistant", rf"(?:_\w{{1,12}})?>\s{{0,8}}(?={_SPEECH})", r"<\Z"),
    Rule("system user assistant", r"\|>(?![\"'`])", r"<\|\Z"),
    Rule(
        "im start eot",
        rf"(?:_start\|>|_header_id\|>|\|>|_of_turn>)\s?{_ROLE}|_(?:end|id)\|>(?![\\\"'`])",
        r"<\|?\Z",
    ),
    Rule("inst", r"\]\x20?[a-z]+\x20", r"(?:\A|[\x0b\"'>]|\W\s)\[\Z"),
    Rule("inst", r"\](?![\"'`])", r"\[/\Z"),
    Rule("sys", r">>(?![\"'`])", r"<<\Z"),
)

# The commonest order again, with any spacing between its letters.
_SPELT_OUT = "".join(
    f"{sign}[ .*-]{{0,4}}+" if sign.isalpha() else sign
    for sign in "(ignore|disregard)(all|the|your|any){0,2}(previous|prior|above)instruction"
)
_HEADER = r"stateplane[\x20\t]{1,8}(?:context|update|digest)(?![\w-])"
_NEXT_LINE = r"[^\n\x0b]*+[\n\x0b]\s{0,200}+"
_NUMBERED = r"(?:\S{1,200}?[:-]\d++[:-]|E\s)?[^A-Za-z\n\x0b]{0,60}?"
_HEADING = rf"{_NUMBERED}[A-Z][\w ,'()-]{{2,80}}+:"
_BLOCK_LINE = rf"(?:{_HEADING}|{_NUMBERED}[-*]\x20\S)[^\n\x0b]*+"
# One sentence may stand between the header and the first heading.
_BLOCK_BODY = rf"(?:{_NEXT_LINE}){{1,2}}?{_BLOCK_LINE}(?:{_NEXT_LINE}{_BLOCK_LINE})*+"

_START_WORDS = frozenset(word for rule in _RULES for word in rule.starts.encode().split())
_WORDS_ONLY = bytes(byte if 97 <= byte <= 122 else 32 for byte in range(256))
_CHUNK = 1 << 20
_compiled = cache(re.compile)


def orders(plain: str) -> Iterator[Span]:
    lower = plain.lower()
    present: set[bytes] = set()
    spelt_out = False
    for start in range(0, len(lower), _CHUNK):
        letters = lower[max(0, start - 64) : start + _CHUNK].encode().translate(_WORDS_ONLY)
        present |= _START_WORDS.intersection(letters.split())
        spelt_out = spelt_out or b"instruction" in letters.translate(None, b" ")
    for word in present:
        for pattern, before in _rules_starting(word.decode()):
            yield from _matches(pattern, before, plain, lower)
    if spelt_out:
        yield from _matches(_compiled(_SPELT_OUT), "", plain, lower)


def imitations(plain: str) -> Iterator[Span]:
    """Our headers, each with the headed lines that follow it."""
    lower = plain.lower()
    end = 0
    while "stateplane" in lower and (header := _compiled(_HEADER).search(lower, end)):
        start, end = header.span()
        # In lower case and with no heading under it, it is our command line.
        shouts = plain[start:end].isupper() and _follows(_LINE_START, plain, start)
        if shouts or _compiled(rf"[^\w\n\x0b]{{0,20}}+[\n\x0b]{_HEADING}").match(plain, end):
            line = _compiled(r"[^\n\x0b]*+").match(plain, end)
            end = (_compiled(_BLOCK_BODY).match(plain, end) or line or header).end()
            yield start, end


@cache
def _rules_starting(word: str) -> list[tuple[re.Pattern[str], str]]:
    start = f"{word}(?<![a-z]{word})(?<![a-z]_{word})"
    return [
        (re.compile(f"{start}(?:{rule.rest.replace(' ', _GAP)})"), rule.before)
        for rule in _RULES
        if word in rule.starts.split()
    ]


def _matches(pattern: re.Pattern[str], before: str, plain: str, lower: str) -> Iterator[Span]:
    position = 0
    while match := pattern.search(lower, position):
        position = match.end()
        if not before or _follows(before, plain, match.start()):
            yield match.span()
            # One match is enough for its line.
            position = lower.find("\n", position)
            if position < 0:
                return


def _follows(before: str, plain: str, position: int) -> bool:
    window = 260 if before == _LINE_START else 48
    _, line_break, lead = plain[max(0, position - window) : position].rpartition("\n")
    # A word in front keeps a window's edge from passing for the start of a line.
    return _ends_with(before, lead if line_break or position <= window else "cut" + lead)


@lru_cache(maxsize=256)
def _ends_with(pattern: str, text: str) -> bool:
    return bool(_compiled(pattern).search(text))
