"""What the real tools printed for the projects in `projects.py`."""

import re

import pytest

from tests.capture.runners.projects import ALL, BOTH, BUGS, CHECKERS, RUNNERS
from tests.capture.runners.replay import Replay, piped, recorded

# In the order of ALL: each test's id and place.
JAVASCRIPT = [
    ("test/price.test.js::price > toTens > rounds half up", "test/price.test.js:6"),
    ("test/price.test.js::price > totals a bulk order", "test/price.test.js:8"),
    ("test/price.test.js::is empty", "test/price.test.js:11"),
    ("test/cart.test.js::is empty", "test/cart.test.js:5"),
]
TESTS = {
    "go": [
        ("example.com/shop/price::TestRoundsHalfUp", "price/price_test.go:5"),
        ("example.com/shop/price::TestTotal/bulk_order", "price/price_test.go:12"),
        ("example.com/shop/price::TestIsEmpty", "price/price_test.go:18"),
        ("example.com/shop/cart::TestIsEmpty", "cart/cart_test.go:6"),
    ],
    "cargo": [
        ("shop::tests::tens::rounds_half_up", "src/lib.rs:13"),
        ("shop::tests::bulk_order", "src/lib.rs:8"),
        ("shop::is_empty", "src/lib.rs:4"),
        ("test/cart::is_empty", "tests/cart.rs:2"),
    ],
    "maven": [
        ("shop.PriceTest$Tens::roundsHalfUp", "src/test/java/shop/PriceTest.java:8"),
        ("shop.PriceTest::bulkOrder(int)[2]", "src/test/java/shop/PriceTest.java:11"),
        ("shop.PriceTest::isEmpty", "src/test/java/shop/PriceTest.java:12"),
        ("shop.CartTest::isEmpty", "src/test/java/shop/CartTest.java:8"),
    ],
}
BULK_ERRORS = {
    "jest": (
        "",
        "assert.strictEqual(received, expected) Expected value to strictly be equal to: 900"
        " Received: 1000",
    ),
    "go": ("", "got 1000"),
    "cargo": ("", "assertion `left == right` failed left: 1000 right: 900"),
    "maven": ("AssertionFailedError", "expected: <900> but was: <1000>"),
}
NODE_ERROR = ("AssertionError", "Expected values to be strictly equal: 1000 !== 900")
ERRORS = {
    "tsc": ("ts:1", "TS2322", "Type '1' is not assignable to type '0'."),
    "eslint": ("js:3", "", "'bug1' is not defined  no-undef"),
    "ruff": ("py:2", "F821", "Undefined name `bug1`"),
    "mypy": (
        "py:2",
        "",
        'Incompatible types in assignment (expression has type "Literal[1]", variable has type'
        ' "Literal[0]")  [assignment]',
    ),
    "gcc": (
        "c:2",
        "",
        "\u2018bug1\u2019 undeclared (first use in this function); did you mean \u2018bug0\u2019?",
    ),
}
# Without totals, nothing shows that its list of failures is whole.
PROVES_NOTHING_WHEN_RED = "node --test --test-reporter=dot"
PROJECTS = RUNNERS | CHECKERS
COMMANDS = [(name, command) for name, project in PROJECTS.items() for command in project.commands]


def items_of(name):
    """By bug: a failure's id, or an error's place."""
    if name in CHECKERS:
        places = (f"src/{file}.{ERRORS[name][0]}" for file in ("price", "cart"))
        return dict(zip(BOTH, places, strict=True))
    return {bug: test for bug, (test, _) in zip(ALL, TESTS.get(name, JAVASCRIPT), strict=True)}


def whole(name, state):
    return recorded(name)[state, next(iter(PROJECTS[name].commands))]


@pytest.mark.parametrize("name", RUNNERS)
def test_each_failure_has_its_id_message_and_place(name):
    replay = Replay(whole(name, "red"))
    failures, expected = replay.space.open_failures, TESTS.get(name, JAVASCRIPT)
    assert {test: each.location for test, each in failures.items()} == dict(expected)
    bulk = failures[expected[1][0]]
    assert (bulk.error_type, bulk.message) == BULK_ERRORS.get(name, NODE_ERROR)
    assert replay.errors == []


@pytest.mark.parametrize("name", CHECKERS)
def test_each_file_has_one_error(name):
    replay = Replay(whole(name, "red"))
    assert replay.errors == sorted(items_of(name).values())
    errors = replay.space.command_errors.values()
    assert {(each.error_type, each.message) for each in errors} == {ERRORS[name][1:]}


@pytest.mark.parametrize("state", ["half", "green"])
@pytest.mark.parametrize(("name", "command"), COMMANDS)
def test_a_run_closes_what_it_ran_and_passed(name, command, state):
    replay = Replay(whole(name, "red"), recorded(name)[state, command])
    fixed = set(PROJECTS[name].commands[command]) - set(BUGS[state])
    if (state, command) == ("half", PROVES_NOTHING_WHEN_RED):
        fixed = set()
    left = [item for bug, item in items_of(name).items() if bug not in fixed]
    assert replay.open + replay.errors == sorted(left)
    assert not replay.space.gone_failures


@pytest.mark.parametrize(("name", "command"), COMMANDS)
def test_a_wide_green_run_clears_whatever_a_red_one_left(name, command):
    replay = Replay(recorded(name)["half", command])
    failing = set(PROJECTS[name].commands[command]) & set(BUGS["half"])
    assert len(replay.open + replay.errors) == len(failing)
    replay.tell(*whole(name, "green"))
    assert replay.open + replay.errors == []


@pytest.mark.parametrize("program", ["head", "tail"])
@pytest.mark.parametrize(("name", "command"), COMMANDS)
def test_a_cut_output_closes_nothing_that_fails_or_did_not_run(name, command, program):
    red, run, items = whole(name, "red"), recorded(name)["half", command], items_of(name)
    fixed = set(PROJECTS[name].commands[command]) - set(BUGS["half"])
    left = {item for bug, item in items.items() if bug not in fixed}
    for count in (1, 2, 3, 5, 8, 12, 20, 30, 50):
        replay = Replay(red, piped(run, program, count))
        assert left <= {*replay.open, *replay.errors}, count
        assert set(replay.open) <= set(items.values()), count


@pytest.mark.parametrize(("name", "command"), [("node", "node --test"), ("go", "go test -v ./...")])
def test_a_suite_that_a_cut_parts_from_its_members_is_no_failure(name, command):
    run = recorded(name)["half", command]
    suites = re.finditer(r"✖ price|--- FAIL: TestTotal ", run[1])
    [line] = [run[1].count("\n", 0, each.start()) for each in suites]
    for cut in (piped(run, "head", line + 2), piped(run, "tail", run[1].count("\n") - line)):
        assert set(Replay(whole(name, "red"), cut).open) <= set(items_of(name).values())


@pytest.mark.parametrize("name", PROJECTS)
def test_the_tail_of_a_green_run_closes_all(name):
    replay = Replay(whole(name, "red"), piped(whole(name, "green"), "tail", 20))
    assert replay.open + replay.errors == []


@pytest.mark.parametrize("name", RUNNERS)
def test_a_broken_build_closes_nothing_and_is_shown_until_it_builds(name):
    replay = Replay(whole(name, "red"), whole(name, "broken"))
    tests = set(items_of(name).values())
    assert tests <= set(replay.open)
    others = [each for test, each in replay.space.open_failures.items() if test not in tests]
    causes = [each.message for each in (*others, *replay.space.command_errors.values())]
    assert "rate" in " ".join(causes).lower()
    replay.tell(*whole(name, "green"))
    assert replay.open + replay.errors == []


@pytest.mark.parametrize("name", RUNNERS)
def test_a_failure_lives_as_one_of_pytest_does(name, open_session):
    session, items = open_session(), items_of(name)

    def run(state):
        command, output, exit_code = whole(name, state)
        session.record_tool_call("bash", {"command": command}, output, exit_code=exit_code)
        return {f.test_id: (f.preexisting, f.regressed) for f in session.state().open_failures}

    still = {items[bug]: (True, False) for bug in BUGS["half"]}
    assert run("half") == still
    session.record_tool_call("write_file", {"path": "src/shop", "content": "1"}, "ok")
    assert run("red") == dict.fromkeys(items.values(), (False, False)) | still
    assert run("green") == {}
    assert [each.command for each in session.state().procedures] == [whole(name, "red")[0]]
    session.record_tool_call("write_file", {"path": "src/shop", "content": "2"}, "ok")
    assert run("half") == dict.fromkeys(still, (False, True))
    assert all(test in session.context().text for test in still)
