"""Errors of other languages' tools. The outputs are theirs, shortened."""

import pytest

JEST = """FAIL j/a.test.js
  ● sums \u203a adds

    expect(received).toBe(expected)

    Expected: 3
    Received: -1

      2 | describe("sums",()=>{
    > 3 | test("adds",()=>{expect(add(1,2)).toBe(3)});

      at Object.toBe (j/a.test.js:3:35)
"""
MOCHA = """  1) sums
       adds:

      AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:

-1 !== 3

      + expected - actual

      at Context.<anonymous> (m/a.js:3:23)
"""
TAP = """not ok 1 - adds
  ---
  failureType: 'testCodeFailure'
  error: |-
    1 !== 3
  code: 'ERR_ASSERTION'
  stack: |-
    TestContext.<anonymous> (/testbed/n/a.test.js:3:8)
"""
NODE = """Error: Cannot find module './nope'
Require stack:
- /testbed/miss.js
    at Module._load (node:internal/modules/cjs/loader:1038:27)
    at Object.<anonymous> (/testbed/miss.js:2:1)
"""
GO_PANIC = """--- FAIL: TestBoom (0.00s)
panic: index out of range

testing.tRunner.func1()
\t/usr/go/src/testing/testing.go:1977 +0x349
shop.Boom(...)
\t/testbed/a.go:4
"""
JAVA = """Exception in thread "main" java.lang.NumberFormatException: For input string: "x"
\tat java.base/java.lang.Integer.parseInt(Integer.java:668)
\tat A.main(A.java:2)
"""
RUST = "thread 'adds' (1093) panicked at src/lib.rs:3:11:\nnot equal\n  left: -1\n right: 3\nnote:"


@pytest.mark.parametrize(
    ("output", "error"),
    [
        (JEST, ("", "expect(received).toBe(expected) Expected: 3 Received: -1", "j/a.test.js:3")),
        (MOCHA, ("AssertionError", "Expected values to be strictly equal: -1 !== 3", "m/a.js:3")),
        (
            "AssertionError: expected 1\n\n- Expected\n\n \u276f v/a.test.mjs:3:13",
            ("AssertionError", "expected 1", "v/a.test.mjs:3"),
        ),
        (TAP, ("", "1 !== 3", "n/a.test.js:3")),
        (NODE, ("Error", "Cannot find module './nope'", "miss.js:2")),
        ("/testbed/a.js:1\nlet = ;\n    ^\n\nSyntaxError: No", ("SyntaxError", "No", "a.js:1")),
        ("a.js\n  1:1  warning  old\n  2:7  error  unused", ("", "unused", "a.js:2")),
        ("--- FAIL: TestAdd (0.00s)\n    a_test.go:4: got 1", ("", "got 1", "a_test.go:4")),
        ("    a_test.go:4: got 1\n--- FAIL: TestAdd (0.00s)", ("", "got 1", "a_test.go:4")),
        (GO_PANIC, ("panic", "index out of range", "a.go:4")),
        ("vet: b.go:2:17: undefined: y", ("", "undefined: y", "b.go:2")),
        (RUST, ("", "not equal left: -1 right: 3", "src/lib.rs:3")),
        (JAVA, ("NumberFormatException", 'For input string: "x"', "A.java:2")),
        ("[ERROR] src/A.java:[2,9] no symbol", ("", "no symbol", "src/A.java:2")),
        ("l.c:(.text+0xa): undefined reference to `f'", ("", "undefined reference to `f'", "l.c")),
        ("CMake Error at a.cmake:3 (nope):\n  Unknown.", ("", "Unknown.", "a.cmake:3")),
        ("s.sh: line 2: syntax error near `then'", ("", "syntax error near `then'", "s.sh:2")),
    ],
)
def test_an_error_and_its_place_show_where_a_pipe_hides_the_exit_code(sandbox, output, error):
    sandbox.tell("make check 2>&1 | tail -n 30", output, 0)
    faults = (*sandbox.state.command_errors, *sandbox.state.open_failures)
    assert [(each.error_type, each.message, each.location) for each in faults] == [error]


@pytest.mark.parametrize(
    "output", ["Tests:       2 failed, 4 total\nTime: 1 s", "# pass 1\n# fail 2\n# duration_ms 6"]
)
def test_failures_that_are_only_counted_make_a_red_run(sandbox, output):
    sandbox.tell("make check 2>&1 | tail -n 3", output, 0)
    assert sandbox.state.test_runs[-1].error == "it counts 2 failures, and its output names 0"


@pytest.mark.parametrize(
    "output",
    [
        "# pass 2\n# fail 0",
        "3 examples, 0 failures",
        "    a_test.go:4: only a log line\n--- PASS: TestAdd (0.00s)",
        "  ● Console\n\n    console.log\n      hello\n\n      at log (a.js:1:9)",
        "a.js\n  1:1  warning  old\n\n\u2716 1 problem (0 errors, 1 warning)",
    ],
)
def test_a_green_output_clears_the_error(sandbox, output):
    sandbox.tell("make check", NODE, 1)
    sandbox.tell("make check 2>&1 | tail -n 30", output, 0)
    assert sandbox.errors == []


@pytest.mark.parametrize(
    ("output", "blamed"),
    [
        ("a.c:3:9: error: expected ';'", "cd src && gcc a.c"),
        ("a.out: a.c:3: main: Assertion `1==2' failed.", "cd src && ./a.out"),
        ("wrong total", "cd src && gcc a.c && ./a.out"),
    ],
)
def test_a_build_and_its_run_keep_an_error_until_both_succeed(sandbox, output, blamed):
    command = "cd src && sed -i 1d a.c && gcc a.c && ./a.out"
    sandbox.tell(command, output, 1)
    assert sandbox.state.current_error.command == blamed
    sandbox.tell(command, "", 0)
    assert sandbox.errors == []


def test_doctests_own_runner(local):
    local.write("doc.py", '"""\n>>> 1 + 1\n3\n"""\n')
    local.sh("python -m doctest doc.py")
    assert local.errors == [("DocTestFailure", "1 + 1 Expected: 3 Got: 2", "doc.py:2")]
