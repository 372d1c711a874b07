"""The table of commands, and the parser that is made from it."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from stateplane_core.base.errors import InvalidInputError

Argument = tuple[str, dict[str, Any]]

REPORT_FILE = "stateplane-report.html"


class Command(NamedTuple):
    # "module:function" in this package. The module is imported only when its command runs.
    handler: str
    help: str
    arguments: Sequence[Argument] = ()


def _text(value: str) -> str:
    if not value.strip():
        raise argparse.ArgumentTypeError("must not be empty")
    # In an ASCII locale, Python hands over UTF-8 as surrogates.
    return value.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def _number_from(least: int) -> Callable[[str], int]:
    def number(value: str) -> int:
        if not value.isdecimal() or len(value) > 18 or int(value) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number from {least}, not {value!r}")
        return int(value)

    return number


def _value(name: str, metavar: str, help: str, type: Any = _text, **more: Any) -> Argument:
    return name, {"metavar": metavar, "help": help, "type": type, **more}


def _switch(name: str, help: str) -> Argument:
    return name, {"action": "store_true", "help": help}


def _choice(name: str, choices: list[str], help: str, **more: Any) -> Argument:
    return name, {"choices": choices, "help": help, **more}


_EVENT = _number_from(0)
_PROMPT_AT = _value("--at", "EVENT", "the last prompt up to this event", _EVENT)

COMMANDS = {
    "context": Command(
        "prompts:context",
        "print the block that the model would get now",
        [
            _value("--query", "TEXT", "rank the lines for this request", str, default=""),
            _value("--budget", "TOKENS", "the most that the block may take", _number_from(1)),
        ],
    ),
    "receipt": Command(
        "prompts:receipt", "show what a context holds and leaves out, with reasons", [_PROMPT_AT]
    ),
    "why": Command(
        "why:why",
        "say why an item was or was not in a prompt",
        [_value("item", "ITEM", "a test, a path, an id such as out-12, or words"), _PROMPT_AT],
    ),
    "state": Command(
        "history:state",
        "show all that is known",
        [_value("--at", "EVENT", "the state after this event", _EVENT)],
    ),
    "log": Command("history:log", "list the events, oldest first"),
    "diff": Command(
        "history:diff",
        "show what changed between two events",
        [
            _value("start", "START", "an event number; 0 is the beginning", _EVENT),
            _value("end", "END", "an event number (default: the last)", _EVENT, nargs="?"),
        ],
    ),
    "recall": Command(
        "history:recall",
        "print a stored tool output, or search them all",
        [
            _value("query", "QUERY", "an id such as out-12, or words", nargs="+"),
            _value("--page", "N", "one page of a long answer (default: all)", _number_from(1)),
        ],
    ),
    "report": Command(
        "files:report",
        "write the session as one HTML page that works offline",
        [
            _value("--out", "FILE", "default: %(default)s", str, default=REPORT_FILE),
            _value(
                "--max-mb",
                "MB",
                "shorten long texts to fit this size; default: %(default)s",
                _number_from(1),
                default=10,
            ),
            _switch("--no-outputs", "leave out the tools' inputs and outputs, and the diffs"),
        ],
    ),
    "check": Command(
        "check:check",
        "exit 1 if a test is failing or a rule is broken",
        [
            _switch("--strict", "also if no finished test run follows the last edit"),
            _value("--base", "REF", "with no store: the changes since REF, against its rules"),
        ],
    ),
    "dismiss": Command(
        "steering:dismiss",
        "take a wrong or unwanted item out of the state",
        [_value("item", "ITEM", "a failing test, a failing command, a path or a risk")],
    ),
    "goal": Command(
        "steering:goal",
        "add a goal, or complete one",
        [_value("title", "TITLE", "the goal in one line"), _switch("--done", "complete it")],
    ),
    "rule": Command(
        "steering:rule",
        "add a rule, or revoke one",
        [
            _value("text", "TEXT", "the rule, as the model will read it", nargs="?"),
            _value("--key", "KEY", "its name; a rule with the same key is replaced"),
            _switch("--soft", "a preference, which may be left out for the token budget"),
            _value("--protects", "GLOB", "paths that must not change; repeatable", action="append"),
            _switch("--allow-new", "new files may be added at those paths"),
            _switch("--sync", "take up stateplane.toml as it is now"),
            _value("--revoke", "KEY", "end the rule with this key"),
        ],
    ),
    "release": Command(
        "steering:release",
        "let the model see quarantined lines",
        [_value("id", "ID", "the id in their marker, and in the receipt")],
    ),
    "mcp": Command("steering:mcp", "serve the session to an MCP client over stdio"),
    "hooks": Command(
        "hooks:hooks",
        "set up Claude Code or Codex, undo that, or start a new task there",
        [
            _choice("action", ["install", "uninstall", "new-task"], "new-task keeps the rules"),
            _choice("host", ["claude-code", "codex"], "to install or uninstall", nargs="?"),
        ],
    ),
    "doctor": Command("doctor:doctor", "check the hooks, the store and the frameworks' versions"),
    "import": Command(
        "importing:import_file",
        "record an agent's own log, a transcript, a JUnit XML report or an export",
        [
            _value("file", "FILE", "its kind is read from its content", str, nargs="?"),
            _switch("--latest", "take this repository's newest Claude Code or Codex log"),
        ],
    ),
    "export": Command(
        "files:export",
        "write the session as JSON Lines",
        [_value("--out", "FILE", "default: standard output", str)],
    ),
    "sessions": Command("upkeep:sessions", "list the store's sessions"),
    "verify": Command("upkeep:verify", "check the log and replay it; exit 1 if it is damaged"),
    "prune": Command(
        "upkeep:prune",
        "delete old tool outputs, and keep the log and the state",
        [_value("--before", "EVENT", "the first event to keep whole", _EVENT, required=True)],
    ),
    "delete": Command("upkeep:delete", "delete the session that --session names, for good"),
}

EVERYWHERE = (
    _value(
        "--db", "PATH_OR_URL", "the store (default: the repository's .stateplane/state.db)", str
    ),
    _value("--session", "NAME", "the session (default: the hooks', or the only one)"),
    _value("--workspace-id", "ID", 'whose files and tests to use (default: "default")'),
    _switch("--json", "print JSON"),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInputError(f"{message}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        # Imported here, since it would slow the start of every command.
        from importlib.metadata import version

        print(f"stateplane {version('stateplane-agents')}")
        parser.exit()


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="stateplane",
        description="See and steer what a coding agent knows.",
        epilog="Exit status: 0 on success, 1 when a check fails, 2 on bad input.",
        # An abbreviation that works today would stop the next flag from being added.
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    for flag, options in EVERYWHERE:
        parser.add_argument(flag, **options)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        description = f"{command.help[0].upper()}{command.help[1:]}."
        own = commands.add_parser(
            name, help=command.help, description=description, allow_abbrev=False
        )
        for flag, options in command.arguments:
            own.add_argument(flag, **options)
        shared = own.add_argument_group("options of every command")
        for flag, options in EVERYWHERE:
            # A default here would overwrite the same flag given before the command.
            shared.add_argument(flag, **options, default=argparse.SUPPRESS)
    return parser.parse_args(argv)
