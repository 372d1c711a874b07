"""The compilers, type checkers and linters. To add one: a row here."""

import re
from dataclasses import dataclass
from functools import cached_property

from stateplane_core.base.text import one_line
from stateplane_core.capture.console.report import Fault
from stateplane_core.capture.runners.selection import CommandLine

_LONGEST_MESSAGE = 500


def _file(suffixes: str) -> str:
    return rf"(?P<file>(?:[A-Za-z]:)?[^\s:][^\n:]{{0,300}}?\.(?:{suffixes}))"


@dataclass(frozen=True)
class Checker:
    name: str
    line: CommandLine
    # The forms of one error, with the groups file, line, message and perhaps type.
    forms: tuple[str, ...]
    # Where checkers share a form: a line that tells this one's output from the others'.
    sign: str | None = None
    # Its closing line, which counts the errors, or has no figure if there are none.
    summary: str | None = None
    # A line that shows that it stopped before it had looked at everything.
    halts: str | None = None
    # It builds in stages, so an error in one folder can hide those in another.
    is_staged: bool = False
    # Other checkers whose errors it would find too.
    includes: tuple[str, ...] = ()
    # The ending of files that it does not look at.
    passes_over: str | None = None
    # Each folder may have a project of its own, which a run from above passes over.
    has_projects: bool = False
    # Each command that make echoes goes through its files, whatever becomes of the others.
    goes_by_file: bool = False
    # Patterns with which grep finds each of its errors.
    error_words: tuple[str, ...] = ()

    @cached_property
    def patterns(self) -> list[re.Pattern[str]]:
        return [re.compile(f"^{form}", re.M) for form in self.forms]

    def errors_in(self, output: str) -> list[tuple[str, Fault]]:
        """Each error with its file, in the order printed."""
        found = sorted((m for p in self.patterns for m in p.finditer(output)), key=re.Match.start)
        return [
            (
                groups["file"],
                Fault(
                    groups.get("type") or "",
                    one_line(re.sub(r"(?<=\S) {3,}+", "  ", groups["message"]), _LONGEST_MESSAGE),
                    f"{groups['file']}:{groups['line']}",
                ),
            )
            for groups in map(re.Match.groupdict, found)
        ]


_PLACE = r":(?P<line>\d++):\d++"
_PYTHON = _file("pyi?|ipynb")
_SCRIPT = _file("[cm]?[jt]sx?|vue|svelte|json|css")
_RULE = (
    r"(?P<type>(?!E902)[A-Z]{1,5}\d{3,4}|invalid-syntax|[a-z]++(?:-[a-z]++)++(?=:)):? (?:\[\*\] )?"
)
_LINTED = rf"{_PYTHON}{_PLACE}: {_RULE}(?P<message>.*)"
_GO = rf"(?:vet: )?{_file('go')}:(?P<line>\d++)(?::\d++|(?=: .*\(\w++\)$)): (?P<message>.*)"
_RUST = (
    rf"error(?:\[(?P<type>E\d++)\])?: (?P<message>.*+)\n *+--> {_file('rs')}{_PLACE}",
    rf"{_file('rs')}{_PLACE}: error(?:\[(?P<type>E\d++)\])?: (?P<message>.*)",
)
_RUST_SYNTAX = r"error: (?:expected|unexpected|mismatched closing|this file contains an unclosed)"
_JAVA_SYNTAX = r".*(?: expected|illegal start of \w++|reached end of file while parsing)$"


def _cargo(starts: str, variants: str = "", *, takes_names: bool = False) -> CommandLine:
    return CommandLine(
        starts,
        by_part="-p= --package= --bin= --test= --example= --manifest-path=",
        variants=f"-F= --features= --all-features --no-default-features --target= {variants}",
        others="-j= --color= --profile= --message-format= -A= -W= -D= --edition= -o=",
        operands_are_names=takes_names,
    )


def _go(starts: str) -> CommandLine:
    others = "-o= -ldflags= -gcflags= -mod= -p= -run= -skip= -count= -timeout="
    return CommandLine(starts, variants="-tags= --tags=", others=others)


# Of those that share a form, an error belongs to the first whose sign shows.
CHECKERS = (
    Checker(
        "tsc",
        CommandLine(
            "tsc, tsgo, vue-tsc",
            variants="-p= --project= --strict",
            idle="--init --showConfig --noCheck -v --listFilesOnly",
            others="--outDir= --target= -t= --module= -m= --lib= --moduleResolution= --jsx=",
        ),
        (
            rf"{_SCRIPT}[(:](?P<line>\d++)[,:]\d++(?:\):| -) error (?P<type>TS\d++): "
            r"(?P<message>.*+(?:\n  ++[^\s~].*+){0,5}+)",
        ),
        halts=r".* error TS(?:1[01]\d\d|1434|5\d{3}|6053|18003):",
        has_projects=True,
        error_words=("error", "error TS", "error ts"),
    ),
    Checker(
        "eslint",
        CommandLine(
            "eslint, next lint",
            narrowing="--ignore-pattern= --rule= --no-eslintrc --no-config-lookup",
            variants="-c= --config=",
            others="--ext= -f= --format= --max-warnings= --cache-location=",
        ),
        (
            rf"{_SCRIPT}\n(?: *+\d++:\d++ ++[Ww]arning.*+\n)*+"
            r" *+(?P<line>\d++):\d++ ++[Ee]rror:? ++(?P<message>.*)",
        ),
    ),
    Checker(
        "biome",
        CommandLine("biome check, biome lint, biome ci", narrowing="--only= --skip= --changed"),
        (rf"{_SCRIPT}{_PLACE} (?P<type>[\w/]++) .*━\n\n  [\u00d7✖] (?P<message>.*)",),
        halts="Diagnostics not shown",
    ),
    Checker(
        "mypy",
        CommandLine(
            "mypy, dmypy run, dmypy check",
            by_part="-p= --package= -m= --module=",
            narrowing="--exclude= --disable-error-code= --follow-imports= -c=",
            variants="--strict --config-file= --check-untyped-defs --disallow-untyped-defs",
            others="--python-version= --cache-dir= --platform=",
        ),
        (rf"{_PYTHON}:(?P<line>\d++)(?::\d++){{0,3}}: error: (?P<message>.*)",),
        summary=r"Success: no issues found|Found (\d{1,9}) errors? in \d++ files? \(",
        halts=r".*\(errors prevented further checking\)",
        error_words=("error", "error:"),
    ),
    Checker(
        "pyright",
        CommandLine("pyright, basedpyright", variants="-p= --project=", others="--level="),
        (rf" ++{_PYTHON}{_PLACE} - error: (?P<message>.*)",),
        summary=r"(\d{1,9}) errors?, \d++ warnings?, \d++ (?:informations?|notes?)",
    ),
    Checker(
        "flake8",
        CommandLine("flake8", narrowing="--select= --ignore= --extend-ignore= --exclude="),
        (_LINTED,),
    ),
    Checker(
        "pylint",
        CommandLine("pylint", narrowing="-d= --disable= -E --errors-only --ignore="),
        (_LINTED,),
        sign=r"\*{13} Module ",
    ),
    Checker(
        "ruff",
        CommandLine(
            "ruff check",
            narrowing="--select= --ignore= --exclude= --extend-exclude= --isolated",
            variants="--config= --extend-select= --preview",
            idle="--diff --fix-only --show-files --show-settings --statistics",
            others="--output-format= --target-version= --line-length=",
        ),
        (
            _LINTED,
            rf"(?:error\[)?{_RULE}(?P<message>.*+)\n *+--> {_PYTHON}{_PLACE}",
            rf"{_PYTHON}:\n ++(?P<line>\d++):\d++ ++{_RULE}(?P<message>.*)",
        ),
        summary=r"All checks passed!|Found \d++ errors? \(\d++ fixed, (\d{1,9}) remaining\)"
        r"|Found (\d{1,9}) errors?\.",
    ),
    Checker(
        "golangci-lint",
        CommandLine(
            "golangci-lint run",
            narrowing="--new -n --new-from-rev= -D= --disable= --enable-only= --fast-only",
            variants="-c= --config= --build-tags=",
            others="--timeout=",
        ),
        (_GO,),
        sign=r"\d++ issues:$",
        summary=r"(\d{1,9}) issues[.:]$",
        halts=r".*\(typecheck\)$",
        includes=("go build",),
    ),
    Checker(
        "go build",
        _go("go build, go install, go run"),
        (_GO,),
        sign=r"vet: |# \S++ \[\S+\]\n[^#]",
        passes_over="_test.go",
        halts=r".*(?:: syntax error: |too many errors$)",
        is_staged=True,
    ),
    Checker(
        "go vet",
        _go("go vet"),
        (_GO,),
        halts=r"vet: ",
        is_staged=True,
        includes=("go build", "go test"),
    ),
    Checker(
        "go test",
        _go("go test"),
        (_GO,),
        sign=r"FAIL\s.*\[(?:build|setup) failed\]",
        halts=r".*(?:: syntax error: |too many errors$)",
        is_staged=True,
        includes=("go build",),
    ),
    Checker(
        "clippy",
        _cargo("cargo clippy", "-D= --all-targets --tests"),
        _RUST,
        sign=r".*rust-clippy/",
        halts=r"error\[E|" + _RUST_SYNTAX,
        error_words=("error", "^error"),
        is_staged=True,
        includes=("rustc",),
    ),
    Checker(
        "rustc",
        _cargo("cargo check, cargo build, cargo run, cargo c, cargo b, rustc"),
        _RUST,
        sign=r'error: could not compile \S++ \((?:lib|bin "[^"]++")\)',
        halts=_RUST_SYNTAX,
        error_words=("error", "^error"),
        is_staged=True,
    ),
    Checker(
        "cargo test",
        _cargo(
            "cargo test, cargo t, cargo nextest run, cargo check --tests,"
            " cargo check --all-targets",
            takes_names=True,
        ),
        _RUST,
        sign=r"error: could not compile .*test",
        halts=_RUST_SYNTAX,
        is_staged=True,
        includes=("rustc",),
    ),
    Checker(
        "cc",
        CommandLine(
            "gcc, g++, cc, c++, clang, clang++",
            variants="-Werror",
            idle="-E -M -MM",
            others="-o= -I= -L= -D= -x= -include= -isystem=",
        ),
        (
            rf"{_file('[ch](?:pp|xx)?|cc|hh|mm?')}:(?P<line>\d++)(?::\d++)?: (?:fatal )?error: "
            r"(?P<message>.*)",
        ),
        # make stops at the first file that fails, unless it says that it kept going.
        halts=r"\A(?!(?s:.*)not remade because of errors)(?s:.*)^g?make(?:\[\d++\])?: \*\*\*"
        r"|ninja: build stopped|.*: fatal error: ",
        goes_by_file=True,
    ),
    Checker(
        "maven",
        CommandLine(
            ", ".join(
                f"{mvn} {phase}"
                for mvn in ("mvn", "mvnw")
                for phase in ("compile", "test-compile", "test", "package", "verify", "install")
            ),
            by_part="-pl= --projects= -f= --file=",
            operands_are_names=True,
        ),
        (
            rf"\[ERROR\] {_file('java')}:\[(?P<line>\d++),\d++\] "
            r"(?P<message>.*+(?:\n  (?:symbol|location):.*+){0,2}+)",
        ),
        halts=_JAVA_SYNTAX,
        is_staged=True,
    ),
    Checker(
        "javac",
        CommandLine("javac", others="-d= -cp= -classpath= --class-path= --release= -sourcepath="),
        (rf"{_file('java')}:(?P<line>\d++): error: (?P<message>.*)",),
        halts=_JAVA_SYNTAX,
    ),
)
