"""How hosts say that a call did not happen. A transcript often keeps only their words."""

import re

_REFUSAL = re.compile(
    r"\s*+(?:Error: )?(?:<tool_use_error>|An error occurred while running the tool"
    r"|\[(?:Request interrupted|Operation Cancelled|Tool (?:call|execution) (?:was )?interrupted)"
    r"|(?:The )?user (?:doesn't want|does not want|has specified a rule"
    r"|(?:has )?(?:rejected|denied|declined|cancell?ed|refused|did not (?:allow|approve)))"
    r"|Permission (?:to (?:use|run|edit|write)|for this)|Claude requested permissions"
    r"|(?:Hook )?PreToolUse:|This (?:Bash )?command (?:requires approval|contains multiple op)"
    r"|(?:Tool|Command|Exec command|Patch)(?: call| use| execution)?(?: (?:for|of) \S{1,200})?"
    r" (?:was |is |has been )?(?:rejected|denied|blocked|declined|not (?:approved|allowed|run))"
    r"|Command was cancelled by user before|Tool execution aborted|Skipped due to queued"
    r"|Validation failed for tool|failed to parse function arguments|approval policy is "
    r"|(?:exec_command|write_stdin) failed|execution error: |Blocked by "
    r"|`[^\n]{1,2000}` rejected: |\w{1,20} in '[^\n]{1,500}' was blocked)",
    re.I,
)
# A viewed file may start with any words, so only these mean that a view failed.
_ERROR = re.compile(
    r"\s*+(?:(?:Error|ERROR)(?::| (?!\d))|<tool_use_error>|An error occurred|File does not exist"
    r"|ENOENT|EISDIR|EACCES|File not found|No such file|\[Errno \d|The path .{1,300} does not exist"
    r"|Invalid `|\w{1,40}Error(?::|\()|Could not read file|File content \(.{1,40}\) exceeds)"
)
_DENIAL = re.compile(
    r"(?i)\b(?:errors?|failed|failure|invalid|denied|rejected|refused|blocked|cannot|unable|not|no"
    r"|never|nothing|\w{2,6}n['\u2019]t|already exists|must|traceback|found \w++ (?:match|occ)\w*+"
    r"|modified since|unexpectedly|cancell?ed|aborted|declined|skipped|instead|requires|pending)\b"
)
_SUCCESS = re.compile(
    r"(?i)(?<!un)(?<!not )success(?!\W{1,4}false)|has been (?:edit|updat)ed"
    r"|\b(?:no|0|without) (?:\w++ )?errors"
)
_DONE = re.compile(
    r"(?i)\b(?:ok|okay|done|true|wr[oi]te|written|made|undone|bytes|characters|chars|\d++ lines?"
    r"|now|(?:updat|creat|sav|appli|edit|replac|modifi|patch|delet|remov|mov|renam|insert|add"
    r"|append|chang|complet|stor|formatt|fix|revert|finish|succeed)ed|overwr\w++|rewr\w++"
    r"|result|diff)\b"
)
_WORD = re.compile(r"\b[A-Za-z]{2,}+\b")
_PATH_OR_QUOTE = re.compile(
    r"(?<!\S)\S{0,300}[/.]\w\S*+|\"error\": ?(?:null|false)|(?<=\w[ (])(['\"`]).*?\1"
)


def is_refusal(output: str) -> bool:
    """The user, a rule or the host itself stopped the call before it began."""
    return bool(_REFUSAL.match(output))


def is_error(output: str) -> bool:
    return bool(_ERROR.match(output)) or is_refusal(output)


def denies_edit(output: str) -> bool:
    """A hook may refuse in any words, so a sentence must say that the edit was made."""
    first_line = _PATH_OR_QUOTE.sub("", output.lstrip()[:1000].partition("\n")[0])
    if is_error(output) or _SUCCESS.search(first_line):
        return is_error(output)
    is_sentence = first_line[:1].isalpha() and len(_WORD.findall(first_line)) > 2
    return bool(_DENIAL.search(first_line)) or (is_sentence and not _DONE.search(first_line))
