"""Which tests a command asks for."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from stateplane_core.capture.runs.ids import file_of, lineage, name_of, surely_matches
from stateplane_core.capture.shell.options import names, split_options, without_braces
from stateplane_core.capture.shell.steps import Step
from stateplane_core.capture.shell.syntax import parse

_PYTEST_VALUED = names(
    """-k -m -p -c -o -W -r -n --tb --maxfail --deselect --ignore --ignore-glob --rootdir --color
    --confcutdir --basetemp --capture --durations --durations-min --junitxml --junit-xml --dist
    --import-mode --override-ini --config-file --numprocesses --timeout --timeout-method --reruns
    --reruns-delay --cov-report --cov-config --cov-fail-under --log-level --log-cli-level --ds
    --log-file --show-capture --doctest-glob --assert --verbosity --stateplane-session
    --stateplane-db"""
)
_PYTEST_FLAGS = names(
    """--verbose --quiet --exitfirst --no-header --no-summary --disable-warnings --showlocals --ff
    --failed-first --nf --new-first --strict-markers --strict-config --strict --pdb --full-trace
    --doctest-modules --continue-on-collection-errors --cache-clear --runxfail --no-cov --reuse-db
    --disable-pytest-warnings --setup-show --create-db --force-short-summary"""
)
_RUNS_NOTHING = names(
    """--collect-only --collectonly --co --setup-only --setup-plan --fixtures --fixtures-per-test
    --markers --help -h --version -V --cache-show"""
)
# These leave tests out by what happened in earlier runs, or without saying so.
_UNPREDICTABLE = names(
    """--lf --last-failed --sw --stepwise --sw-skip --stepwise-skip --sw-reset --testmon --picked
    --splits --shard-id --test-group"""
)
_UNITTEST_VALUED = names(
    """-k -p -s -t --pattern --start-directory --top-level-directory --settings --pythonpath --tag
    --exclude-tag --verbosity --testrunner --start-at --start-after --durations"""
)
_UNITTEST_FILTERS = names("--tag --exclude-tag --start-at --start-after")
_DESELECT = "--deselect="
_GLOB = re.compile(r"[*?[]")
_DJANGO_PROGRAMS = names("manage.py django-admin django-admin.py django")


@dataclass(frozen=True)
class Scope:
    framework: str
    # Node ids, files and folders. None if we cannot tell which tests were asked for.
    targets: frozenset[str] | None
    # No target was given, so the project's configuration chooses.
    is_default: bool = False
    ignored: tuple[str, ...] = ()
    keyword: str = ""
    # Other options that deselect tests, such as -m.
    filters: tuple[str, ...] = ()
    is_unpredictable: bool = False
    # The number of failures at which it gives up, or 0.
    most_failures: int = 0
    runs_nothing: bool = False
    runs_doctests: bool = False
    # pytest's -c and --rootdir.
    config_file: str | None = None
    rootdir: str | None = None
    # The folder from which unittest names modules.
    base: str = "."
    # Whether folders are searched even if they are not packages.
    enters_any_folder: bool = True
    # The files that unittest looks for in a folder.
    pattern: str = "test*.py"
    # unittest's -k: a test runs if its name has one of these.
    name_parts: tuple[str, ...] = ()

    @property
    def selects_by_marker(self) -> bool:
        return any(not option.startswith(_DESELECT) for option in self.filters)

    def respelled(self, spell: Callable[[str], str]) -> "Scope":
        targets = None if self.targets is None else frozenset(map(spell, self.targets))
        return replace(
            self,
            targets=targets,
            ignored=tuple(map(spell, self.ignored)),
            config_file=self.config_file and spell(self.config_file),
            rootdir=self.rootdir and spell(self.rootdir),
        )

    def target_of(self, test_id: str) -> str | None:
        """The nearest target that holds this test, unless the test is ignored."""
        name = name_of(test_id).replace("::", ".")
        if self.name_parts and not any(part in name for part in self.name_parts[:100]):
            return None
        for holder in lineage(test_id):
            if holder in (self.targets or ()):
                return holder
            if any(fnmatchcase(holder, pattern) for pattern in self.ignored[:100]):
                return None
        globs = (each for each in self.targets or () if "::" not in each and _GLOB.search(each))
        file = file_of(test_id)
        matches = (g for g in globs if g.count("/") == file.count("/") and fnmatchcase(file, g))
        return file if any(matches) else None

    def surely_selects(self, test_id: str) -> bool:
        """Whether the options that deselect tests keep this one, whatever markers it has."""
        if not self.filters and not self.keyword:
            # Something that we cannot see has deselected tests.
            return False
        if len(self.filters) > 100 or self.selects_by_marker:
            return False
        if any(_deselects(option, test_id) for option in self.filters):
            return False
        return not self.keyword or surely_matches(self.keyword, test_id)


def _deselects(option: str, test_id: str) -> bool:
    # It is the start of an id from pytest's rootdir, which need not be our root.
    path, separator, name = option.removeprefix(_DESELECT).partition("::")
    return posixpath.basename(path.rstrip("/")) + separator + name in test_id


def scope_of(step: Step) -> Scope | None:
    """None unless the step starts a runner whose command line we know."""
    program, arguments = step.program, step.arguments
    if program in ("pytest", "py.test"):
        arguments = [*_words(step.pytest_addopts), *arguments]
        scope = pytest_scope(arguments)
    elif program == "unittest":
        scope = _unittest_scope(arguments)
    elif program in _DJANGO_PROGRAMS and arguments[:1] == ["test"]:
        scope = _django_scope(arguments[1:], posixpath.dirname(step.script or ""), is_own=False)
    elif program == "runtests.py":
        scope = _django_scope(arguments, posixpath.dirname(step.script or ""), is_own=True)
    elif f"/{step.script}".endswith("/bin/test") and step.script != "/bin/test":
        scope = _sympy_scope(arguments)
    else:
        return None
    is_computed = any("$" in word or "`" in word for word in arguments)
    return replace(scope, targets=None, is_unpredictable=True) if is_computed else scope


def pytest_scope(arguments: Sequence[str]) -> Scope:
    options, operands = split_options(arguments, _PYTEST_VALUED)
    overrides = options.get("-o", []) + options.get("--override-ini", [])
    if added := [text.partition("=")[2] for text in overrides if text.startswith("addopts=")]:
        arguments = [*_words(added[-1]), *arguments]
        options, operands = split_options(arguments, _PYTEST_VALUED)
    # After an option that we do not know, a word may be its value and not a target.
    doubtful = {
        word
        for option, word in zip(arguments, arguments[1:], strict=False)  # noqa: RUF007
        if option in options and option.startswith("--") and not re.search(r"\.py$|::", word)
        if option not in _PYTEST_FLAGS and option not in _PYTEST_VALUED
    }
    targets = frozenset(without_braces(operands)) - doubtful if operands else frozenset(".")
    is_redefined = any(text.startswith(("python_", "testpaths", "norec")) for text in overrides)
    is_unreadable = is_redefined or "--pyargs" in options or any(w[:1] == "@" for w in operands)
    return Scope(
        "pytest",
        None if is_unreadable or not targets else targets,
        is_default=not operands,
        ignored=(*options.get("--ignore", ()), *options.get("--ignore-glob", ())),
        keyword=options.get("-k", [""])[-1],
        filters=(
            *options.get("-m", ()),
            *(_DESELECT + prefix for prefix in options.get("--deselect", ())),
        ),
        is_unpredictable=not _UNPREDICTABLE.isdisjoint(options),
        most_failures=_most_failures(options),
        runs_nothing=not _RUNS_NOTHING.isdisjoint(options),
        config_file=(options.get("-c") or options.get("--config-file") or [""])[-1] or None,
        rootdir=options.get("--rootdir", [""])[-1] or None,
        runs_doctests=any(option.startswith("--doctest-") for option in options),
    )


def _most_failures(options: dict[str, list[str]]) -> int:
    if options.keys() & {"-x", "--exitfirst"}:
        return 1
    limit = options.get("--maxfail", ["0"])[-1]
    return int(limit) if re.fullmatch("[0-9]{1,9}", limit) else 1


def _words(text: str) -> list[str]:
    return [word for command in parse(text).commands for word in command.words]


def _unittest_scope(arguments: list[str]) -> Scope:
    options, labels = split_options(arguments, _UNITTEST_VALUED)
    if labels and labels[0] != "discover":
        targets = {target for label in labels for target in _meanings(label, ".")}
        return _labelled(options, targets, ".")
    start = (options.get("-s") or options.get("--start-directory") or labels[1:] or ["."])[0]
    top = (options.get("-t") or options.get("--top-level-directory") or labels[3:] or [start])[0]
    scope = _labelled(options | ({"-p": labels[2:3]} if labels[2:] else {}), {start}, top)
    return replace(scope, enters_any_folder=False)


def _django_scope(arguments: list[str], folder: str, *, is_own: bool) -> Scope:
    """`is_own`: Django's own test suite, which is found from its script's folder."""
    options, labels = split_options(arguments, _UNITTEST_VALUED - {"-s"} | {"-v"})
    labels = [label for label in labels if not label.isdigit() and label != "auto"]
    base = folder or "."
    targets = {base if is_own else "."} if not labels else set()
    for label in labels:
        targets |= {*_meanings(label, base), posixpath.join(base, label.replace(".", "/"))}
    return replace(_labelled(options, targets, base), enters_any_folder=False)


def _labelled(options: dict[str, list[str]], targets: set[str], base: str) -> Scope:
    return Scope(
        "unittest",
        # unittest does not count the tests that a filter leaves out.
        frozenset(targets) if _UNITTEST_FILTERS.isdisjoint(options) else None,
        name_parts=tuple(options.get("-k", ())),
        pattern=(options.get("-p") or options.get("--pattern") or [Scope.pattern])[-1],
        most_failures=int(bool(options.keys() & {"-f", "--failfast"})),
        runs_nothing=bool(options.keys() & {"-h", "--help"}),
        base=base,
    )


def _meanings(label: str, base: str) -> list[str]:
    """`a.b.c` may name a module, a class or a method."""
    if "/" in label or label.endswith(".py"):
        return [label]
    parts = label.split(".", 30)
    return [
        "::".join([posixpath.join(base, *parts[:count]) + ending, *parts[count:]])
        for count in range(max(len(parts) - 2, 1), len(parts) + 1)
        for ending in (".py", "/__init__.py")
    ]


def _sympy_scope(arguments: list[str]) -> Scope:
    options, paths = split_options(arguments, names("-t --seed --timeout --types --split"))
    is_narrowed = options.keys() & {"-k", "--slow", "--split"}
    return Scope("sympy", None if is_narrowed else frozenset(paths or "."))
