"""The test runners. To add one: a reader in `formats/`, and a row here."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from stateplane_core.capture.runners import skips
from stateplane_core.capture.runners.formats import bun, cargo, go, jest, maven, mocha, node, vitest
from stateplane_core.capture.runners.results import WITHIN, Results
from stateplane_core.capture.runners.selection import (
    CommandLine,
    Filter,
    by_class,
    by_levels,
    by_substring,
    by_title,
)


@dataclass(frozen=True)
class Runner:
    name: str
    read: Callable[[list[str]], Results]
    # The start of a line that no other program prints.
    sign: str
    line: CommandLine
    keeps: Filter = by_title
    unit: Literal["file", "package", "binary", "class"] = "file"
    # What stands between a test's name and its subtests'.
    within: str = WITHIN
    # A target is any part of a file's path.
    matches_part_of_path: bool = False
    # Its totals count the tests that a filter left out.
    counts_filtered: bool = False
    # It has totals for each unit and none for the run, so `| tail` leaves only some.
    counts_by_unit: bool = False
    # Its passes and its failures are counted on separate lines.
    counts_by_line: bool = False
    # With one of these options, a run that passes reports nothing.
    silent_with: tuple[str, ...] = ()
    # How source skips a test, for a runner that may not say so.
    skip_mark: str | None = None
    is_unskipped: Callable[[str, str], bool] = skips.in_javascript

    def is_in(self, output: str) -> bool:
        return bool(re.search(f"^(?:{self.sign})", output, re.M))


_MAVEN_PHASES = ("test", "verify", "package", "install", "surefire:test", "integration-test")

RUNNERS = (
    Runner(
        "jest",
        jest.read,
        r"Test Suites: \d|Tests: ++\d.* total$| ?(?:PASS|FAIL) ++\S+\.[cm]?[jt]sx?(?: \(|$)"
        r"|  ● .* \u203a ",
        CommandLine(
            "jest, react-scripts test",
            by_name="-t= --testNamePattern=",
            by_part="-o --onlyChanged -f --onlyFailures --changedSince= --lastCommit --shard="
            " --findRelatedTests --selectProjects= --ignoreProjects= --testPathIgnorePatterns="
            " --testPathPattern= --testPathPatterns= --watch",
            variants="-c= --config= --rootDir= --testMatch= --testRegex=",
            bail="-b --bail",
            idle="--listTests --showConfig",
            others="-w= --maxWorkers= --reporters= --testTimeout= --env= --coverageThreshold=",
        ),
        matches_part_of_path=True,
        counts_filtered=True,
    ),
    Runner(
        "vitest",
        vitest.read,
        r" RUN  v\d| Test Files  \d| ++Tests  \d|⎯++ Failed | FAIL  .* > "
        r"| [✓\u276f] \S++ \(\d++ tests?",
        CommandLine(
            "vitest run, vitest",
            by_name="-t= --testNamePattern=",
            by_part="--project= --changed --shard= --exclude= --dir= -r= --root=",
            variants="-c= --config= --mode=",
            bail="--bail=",
            others="--reporter= --pool= --environment= --maxWorkers= --testTimeout= --retry=",
        ),
        matches_part_of_path=True,
        counts_filtered=True,
    ),
    Runner(
        "mocha",
        mocha.read,
        r"  \d++ passing \(\d| Exception during run: | ++at Context\.<anonymous> ",
        CommandLine(
            "mocha, _mocha, ts-mocha",
            by_name="-g= --grep= -f= --fgrep=",
            by_part="--ignore= --exclude=",
            narrowing="-i --invert",
            variants="--config=",
            bail="-b --bail",
            idle="--dry-run",
            others="-R= --reporter= -r= --require= -t= --timeout= -u= --ui= --extension= --import="
            " --loader= --file= -j= --jobs= --retries= -s= --slow=",
        ),
        counts_by_line=True,
    ),
    Runner(
        "node:test",
        node.read,
        r"[#\u2139] (?:pass|fail) \d++\n[#\u2139] (?:fail|cancelled) | *+# Subtest: "
        r"|✖ failing tests:|Failed tests:\n\n✖ | *+[✔✖] .* \([\d.]++(?<=\.\d{6})ms\)$",
        CommandLine(
            "node --test, tsx --test",
            by_name="--test-name-pattern=",
            by_part="--test-shard=",
            narrowing="--test-only --test-skip-pattern=",
            others="--test-reporter= --test-reporter-destination= --import= -r= --require="
            " --loader= --test-concurrency= --test-timeout= --env-file=",
        ),
        counts_by_line=True,
        silent_with=("--test-reporter=dot",),
        skip_mark=r"\.(?:skip|todo)\b|\b(?:skip|todo):",
    ),
    Runner(
        "bun",
        bun.read,
        r"bun test v\d|Ran \d++ tests? across \d|\((?:pass|fail)\) "
        r"| \d++ pass\n(?:.*\n)? \d++ fail$",
        CommandLine(
            "bun test",
            by_name="-t= --test-name-pattern=",
            narrowing="--only",
            bail="--bail",
            others="--timeout= --preload= --rerun-each= --reporter= --reporter-outfile=",
        ),
        counts_by_line=True,
        matches_part_of_path=True,
    ),
    Runner(
        "go",
        go.read,
        r"(?:ok  |FAIL)[\t ]++\S++[\t ]++(?:\d++\.\d++s|\(cached\)|\[\w++ failed)"
        r'| *+--- (?:FAIL|PASS): \S++ \(\d|\{"Time":.*"Action":',
        CommandLine(
            "go test",
            by_name="-run= --run= -test.run=",
            narrowing="-skip= -short",
            variants="-tags= --tags= -race",
            bail="-failfast",
            idle="-list= -c -n",
            others="-count= -timeout= -p= -parallel= -coverprofile= -coverpkg= -covermode= -cpu="
            " -bench= -benchtime= -ldflags= -gcflags= -o= -shuffle= -vet= -mod= -fuzz= -fuzztime=",
        ),
        keeps=by_levels,
        unit="package",
        within="/",
        counts_by_unit=True,
        skip_mark=r"\.Skip(?:f|Now)?\b",
        is_unskipped=skips.in_go,
    ),
    Runner(
        "cargo",
        cargo.read,
        r"test result: (?:ok|FAILED)\. |running \d++ tests?$|test \S++ \.\.\. (?:ok|FAILED)$"
        r"| ++(?:Summary|PASS|FAIL) \[ *+\d++\.\d++s\]|---- \S++ stdout ----",
        CommandLine(
            "cargo test, cargo t, cargo nextest run",
            by_part="-p= --package= --lib --bins --bin= --test= --tests --doc --example= --exclude="
            " --manifest-path= --all-targets",
            narrowing="--skip= --ignored --exact -E= --filterset= --partition=",
            variants="-F= --features= --all-features --no-default-features --include-ignored",
            idle="--no-run --list",
            others="--test-threads= -j= --jobs= --color= --target= --profile= --target-dir="
            " --message-format= --format= --retries=",
            operands_are_names=True,
        ),
        keeps=by_substring,
        unit="binary",
        within="::",
        counts_filtered=True,
        counts_by_unit=True,
        is_unskipped=skips.in_rust,
    ),
    Runner(
        "maven",
        maven.read,
        r"(?:\[[A-Z]++\] )?Tests run: \d++, Failures: \d++, Errors: \d++, Skipped: ",
        CommandLine(
            ", ".join(f"{mvn} {phase}" for mvn in ("mvn", "mvnw") for phase in _MAVEN_PHASES),
            by_name="-Dtest= -Dit.test=",
            by_part="-pl= --projects= -f= --file= -rf=",
            narrowing="-Dgroups= -DexcludedGroups=",
            variants="-P= --activate-profiles=",
            bail="-Dsurefire.skipAfterFailureCount=",
            idle="-DskipTests -Dmaven.test.skip -Dmaven.test.skip.exec",
            others="-s= --settings= -T=",
        ),
        keeps=by_class,
        unit="class",
        silent_with=("-q", "--quiet"),
        skip_mark="@Disabled|@Ignore",
        is_unskipped=skips.in_java,
    ),
)
RUNNER_NAMES = frozenset(runner.name for runner in RUNNERS)
