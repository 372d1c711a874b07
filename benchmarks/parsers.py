"""Time for reading a tool call, by the size of its command or output.

Each input repeats one piece, real or awkward, so that a parser which looks back or ahead without a
bound shows as growth well above the growth in size.
Usage: python benchmarks/parsers.py [MB [PATTERN]], where PATTERN picks inputs by name.
"""

import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable

from stateplane_core.capture.call import ToolCall
from stateplane_core.recording.consequences import interpret
from stateplane_core.recording.hook import Reader
from stateplane_core.state.ledger import Ledger

HEADER = "=== test session starts ===\n"
SUMMARY = "=== 1 failed, 1 passed in 1.00s ===\n"
EVERY_RUNNER = (
    "Test Suites: 1 total\n RUN  v3\n  1 passing (1ms)\n# Subtest: a\nbun test v1\nok  \ta\t0.1s\n"
    "running 1 test\nTests run: 1, Failures: 0, Errors: 0, Skipped: 0\n"
)
# A command, and the start and the repeated piece of its output. "#" becomes a counter.
OUTPUTS = {
    "pytest, verbose": ("pytest -v", HEADER, "tests/test_a.py::test_# PASSED   [ 50%]\n"),
    "pytest, letters": ("pytest", HEADER, "tests/test_#.py ..F.s....   [ 50%]\n"),
    "pytest, summary": ("pytest", "", "FAILED tests/test_a.py::test_# - assert 1 == 2\n"),
    "pytest, tracebacks": ("pytest a.py", HEADER, "__ test_# __\nE   assert 0\na.py:1: Error\n"),
    "pytest, many runs": ("make test", "", HEADER + SUMMARY),
    "pytest, nested runs": ("pytest", HEADER, "-- Captured stdout call --\n" + HEADER),
    "pytest, cuts": ("pytest", HEADER, "[... 9 characters elided ...]\n"),
    "unittest": ("python -m unittest", "", 'FAIL: t# (a.B)\n  File "a.py", line 1\nKeyError: 1\n'),
    "unittest, verbose": ("python -m unittest", "\nRan ", "t# (a.B) ... ok\n"),
    "sympy": ("bin/test", "tests finished:", "a.py[3] ...\n"),
    "traceback": ("python a.py", "", '  File "a.py", line #, in f\n'),
    "stack": ("node a.js", "TypeError: x\n", "    at f (node_modules/#.js:1:1)\n"),
    "errors without stacks": ("node a.js", "", "TypeError: #\n"),
    "lint warnings": ("eslint .", "", "#.js\n  1:1  warning  old\n"),
    "Go logs": ("go test", "", "    a_test.go:#: log\n        more\n"),
    "jest, failures": (
        "npx jest",
        "FAIL a.test.js\n",
        "  \u25cf a \u203a t#\n\n    no\n      at f (a.test.js:1:1)\n",
    ),
    "jest, files": ("npm test", "", "PASS test/a#.test.js\n  \u2713 t (1 ms)\n"),
    "vitest": ("npx vitest run", "", " FAIL  a#.test.js > t\nError: no\n \u276f a.test.js:1:1\n"),
    "vitest, one error": ("npx vitest run", "", " FAIL  a.test.js > t#\n"),
    "mocha": (
        "npx mocha",
        "  1 passing (1ms)\n  1 failing\n",
        "  1) a\n       t#:\n     Error: no\n      at f (test/a.js:1:1)\n",
    ),
    "node, TAP": ("node --test", "", "# Subtest: t#\nnot ok 1 - t#\n  error: 'no'\n"),
    "node, spec": (
        "node --test",
        "\u2716 failing tests:\n",
        "test at a#.js:1:1\n\u2716 t (1ms)\n  Error: no\n",
    ),
    "bun": ("bun test", "a.test.js:\n", "error: no\n(fail) t#\n"),
    "go, failures": ("go test ./...", "", "--- FAIL: T#/a (0.00s)\n    a_test.go:1: no\n"),
    "go, packages": ("go test ./...", "", "ok  \tshop/p#\t0.1s\n"),
    "go, JSON": ("go test -json", "", '{"Time":1,"Action":"output","Package":"a","Output":"#"}\n'),
    "cargo": (
        "cargo test",
        "",
        "---- t# stdout ----\nthread 't#' panicked at src/a.rs:1:1:\nno\n",
    ),
    "nextest": ("cargo nextest run", "", "        FAIL [   0.1s] shop t#\n"),
    "maven": (
        "mvn test",
        "Tests run: 1, Failures: 1, Errors: 0, Skipped: 0\n",
        "[ERROR] a.ATest.t# -- Time elapsed: 1 s <<< FAILURE!\n\tat a.ATest.t(ATest.java:1)\n",
    ),
    "packages": ("pnpm -r test", "", "packages/p# test$ jest\npackages/p# test: PASS a.test.js\n"),
    "tsc": ("npx tsc", "", "src/a#.ts(1,1): error TS2322: no\n"),
    "ruff": ("ruff check", "", "F821 no\n --> a#.py:1:1\n"),
    "mypy": ("mypy .", "", "a#.py:1: error: no\n"),
    "rustc": ("cargo build", "", "error[E0425]: no\n --> src/a#.rs:1:1\n"),
    "gcc": ("make", "", "gcc -c a#.c\na#.c:1:1: error: no\nmake: *** [a.o] Error 1\n"),
    **{
        f"runners, {piece[:4]!r}": ("npm test | tail -n 9", EVERY_RUNNER, piece)
        for piece in (" " * 1999 + "\n", "a." * 999 + "\n", "1," * 999 + "\n", "(", "\n")
    },
    "pytest-sugar": ("pytest", "Results (1s):", "\n       # passed"),
    "Python dict": ("pytest", "{'stdout': ", "a='b\\n"),
    "prose": ("make", "", "compiling the module number # in its folder\n"),
    "view": ("cat a.py", "", "    total = total + #\n"),
    "search": ("grep -r x .", "", "a.py:#:x\n"),
    **{
        f"one line of {piece!r}": ("pytest; python a.py", HEADER, piece)
        for piece in ("=", "_ ", " ", ".", "a::", "a.py ", "1", "\r", "\n", "\x1b[")
    },
}
COMMANDS = {
    "here-document": ("cat > a.py <<EOF\n", "x = #\n"),
    "arguments": ("pytest ", "tests/test_#.py "),
    "removals": ("rm ", "a-rather-long-name-for-a-scratch-file-#.py "),
    "commands": ("", "cd a; rm b; "),
    "patch": ("apply_patch <<EOF\n*** Add File: a.py\n", "+x = #\n"),
    "editing script": ("cat > a.py <<EOF\n", "open('#', 'w')\n"),
    "inline Python": ("python - <<EOF\n", "open(a"),
    **{f"command of {piece!r}": ("echo ", piece) for piece in ("$(", '"\\', "'a'", "<<a ", "a")},
}


def repeated(piece: str, size: int) -> str:
    count = size // (len(piece) + 6 * piece.count("#"))
    if "#" not in piece:
        return piece * count
    return "".join(piece.replace("#", f"{number:07}") for number in range(count))


def seconds(call: ToolCall, reader: Reader) -> float:
    start = time.process_time()
    interpret(reader.read(call, None), Ledger(), "default", [], None)
    return time.process_time() - start


def inputs() -> dict[str, Callable[[int], ToolCall]]:
    def with_output(command: str, start: str, piece: str) -> Callable[[int], ToolCall]:
        return lambda size: ToolCall(
            "bash", {"command": command}, start + repeated(piece, size), exit_code=1
        )

    def with_command(start: str, piece: str) -> Callable[[int], ToolCall]:
        return lambda size: ToolCall("bash", {"command": start + repeated(piece, size)})

    outputs = {name: with_output(*parts) for name, parts in OUTPUTS.items()}
    return outputs | {name: with_command(*parts) for name, parts in COMMANDS.items()}


def main() -> None:
    warnings.simplefilter("always")
    reader = Reader()
    largest = int(float(sys.argv[1] if sys.argv[1:] else 50) * 1_000_000)
    for name in ("view", "search", "prose", "pytest, verbose"):
        call = inputs()[name](2000)
        median = statistics.median(seconds(call, reader) for _ in range(300))
        print(f"{name:24} 2 KB: {median * 1000:.2f} ms")
    print(f"{'CPU seconds':24} {largest / 1e7:6g} MB {largest / 1e6:6g} MB  growth")
    for name, make in inputs().items():
        if not re.search("".join(sys.argv[2:]), name):
            continue
        small, large = (seconds(make(size), reader) for size in (largest // 10, largest))
        print(f"{name:24} {small:9.2f} {large:9.2f} {large / max(small, 1e-6):6.1f}x", flush=True)


if __name__ == "__main__":
    main()
