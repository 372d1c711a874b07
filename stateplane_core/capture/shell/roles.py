"""What kind of work each step does, and which files it shows."""

import re
from typing import Literal

from stateplane_core.capture.shell.options import names, split_options
from stateplane_core.capture.shell.steps import Step

# "quiet" prints at most the agent's own words, "report" prints what it found or fetched, and
# "program" is anything else: it may run tests, fail in a way that matters, and write anywhere.
Role = Literal["quiet", "view", "search", "report", "edit", "program"]

_SEARCH_OPTIONS = names(
    "-e -f -A -B -C -m -g -t -T -d --regexp --include --exclude --exclude-dir --glob --type"
    " --max-count --context"
)
# Each viewer's options that take a value.
_VIEWERS = {
    **dict.fromkeys(["cat", "tac", "less", "more"], names("")),
    **dict.fromkeys(["head", "tail"], names("-n -c --lines --bytes")),
    "nl": names("-b -v -w -s -n -i"),
    "bat": names("-r -l --line-range"),
    "sed": names("-e -f --expression"),
    "awk": names("-F -v -f"),
}
GREPS = names("grep egrep fgrep rg ag ack")
_ROLES: dict[str, Role] = {
    "": "quiet",
    **dict.fromkeys(
        names("cd pushd popd export unset set echo printf true false : sleep test [ [[ exit"),
        "quiet",
    ),
    **dict.fromkeys(names("source . mkdir chmod read wait"), "quiet"),
    **dict.fromkeys(_VIEWERS, "view"),
    **dict.fromkeys(GREPS | names("find fd ls tree"), "search"),
    **dict.fromkeys(
        names(
            "pwd which type command whoami id date uname env printenv wc sort uniq cut tr column"
            " diff cmp stat file du df ps pgrep jq od xxd basename dirname realpath curl wget gh"
        ),
        "report",
    ),
    **dict.fromkeys(
        names("rm unlink rmdir mv cp touch tee truncate ed patch apply_patch applypatch"), "edit"
    ),
}
_GIT_ROLES: dict[str, Role] = {
    "grep": "search",
    "ls-files": "search",
    "diff": "view",
    **dict.fromkeys(names("status log show blame rev-parse ls-tree describe cat-file"), "report"),
    **dict.fromkeys(names("checkout restore reset stash apply rm mv clean add"), "edit"),
}
_OUR_REPORTS = names("recall context state log diff why receipt check")
_WRITING_WORDS = names("-delete -exec -execdir -ok -fprint -fprintf -x --exec")
_ALWAYS_MAY_WRITE = names("source . chmod curl wget gh command uniq xxd")
_SED_WRITES = re.compile(r"(?:^|[;{}/\s\d$gp])[wWe](?:\s|$)")


def role_of(step: Step) -> Role:
    if step.program == "git":
        return _GIT_ROLES.get(git_command(step)[0], "program")
    if edits_in_place(step):
        return "edit"
    if step.program == "xargs":
        return "search" if GREPS.intersection(step.arguments[:4]) else "program"
    if step.program in ("docker", "podman", "kubectl") and "logs" in step.arguments[:2]:
        return "report"
    if step.program == "stateplane" and _OUR_REPORTS.intersection(step.arguments[:3]):
        # They print recorded output, which is no new run.
        return "report"
    if step.script and not step.script.startswith(("/usr/", "/bin/")):
        return "program"
    return _ROLES.get(step.program, "program")


def edits_in_place(step: Step) -> bool:
    if step.program not in ("sed", "gsed", "perl"):
        return False
    return any(re.match(r"-[a-zA-Z0-9]{0,4}i|--in-place", word) for word in step.arguments)


def git_command(step: Step) -> tuple[str, list[str], str]:
    """The subcommand, its arguments, and the folder given with -C."""
    at, folder = 0, "."
    while at < len(step.arguments) and step.arguments[at].startswith("-"):
        if step.arguments[at] == "-C":
            folder = "".join(step.arguments[at + 1 : at + 2])
        at += 2 if step.arguments[at] in ("-C", "-c") else 1
    return "".join(step.arguments[at : at + 1]), step.arguments[at + 1 :], folder


def output_files(step: Step) -> list[tuple[str, bool]]:
    """The files that its standard output is sent to, and whether each is appended to."""
    return [
        (target, operator.endswith(">>"))
        for operator, target in step.redirects
        if ">" in operator and operator[0] in ">1&" and not (target.isdigit() or target == "-")
    ]


def may_write(step: Step, role: Role) -> bool:
    if role in ("edit", "program") or step.program in _ALWAYS_MAY_WRITE:
        return True
    for operator, target in step.redirects:
        if ">" in operator and not (target.isdigit() or target.startswith("/dev/")):
            return True
    if step.program == "sed":
        return any(_SED_WRITES.search(word) for word in step.arguments)
    if step.program == "awk":
        return any(re.search(r"system|inplace|print[^;}]{0,200}[>|]", w) for w in step.arguments)
    if step.program in ("sort", "tree", "git"):
        return any(word.startswith(("-o", "--output")) for word in step.arguments)
    return step.program in ("find", "fd") and not _WRITING_WORDS.isdisjoint(step.arguments)


def files_read(step: Step) -> list[str]:
    """The files that a viewer or a grep was given."""
    if step.program not in _VIEWERS and step.program not in GREPS:
        return []
    options, operands = split_options(step.arguments, _VIEWERS.get(step.program, _SEARCH_OPTIONS))
    starts_with_pattern = step.program in GREPS or step.program in ("sed", "awk")
    if starts_with_pattern and not options.keys() & {"-e", "-f", "--regexp", "--expression"}:
        operands = operands[1:]
    operands += [target for operator, target in step.redirects if operator == "<"]
    return [word for word in operands if word != "-" and not word.startswith("+")]
