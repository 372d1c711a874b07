"""No arguments and no output make the reader, or what follows it, raise."""

import random
import warnings

from hypothesis import given
from hypothesis import strategies as st

from stateplane_core.events.envelope import Event
from stateplane_core.recording.consequences import interpret
from stateplane_core.state.ledger import Ledger
from stateplane_core.state.reducer import apply
from tests.capture.reading.sandbox import read

COMMAND_PARTS = """pytest;python -m pytest;python -m unittest;bin/test;./runtests.py;manage.py test
    ;a.py;t/test_a.py::t[1];-k;-x;-i;-c;-m;-t;--;-;.;..;/;~;*;{a,b};$f;$(;`;';";\\;(;);{;};&&;||;|
    ;&;>;>>;2>&1;<;<<EOF;<<<;EOF;cd;cat;sed;rm;mv;cp;tee;git;stash;pop;checkout;apply;for f in;do
    ;done;if;then;fi;bash;bash -c;env;timeout;uv run;head;tail;grep;echo;X=1;/testbed;'';' ';é;\0
    """.replace("\n    ", "").split(";")
COMMAND_PARTS += ["\n", ";"]
OUTPUT_LINES = """\
=== test session starts ===
rootdir: /testbed
collected 3 items / 1 skipped
t/test_a.py .Fs   [100%]
t/test_a.py::t[1] PASSED [ 50%]
t/test_a.py::u FAILED
[gw0] [ 50%] RERUN t/test_a.py::u
=== FAILURES ===
=== short test summary info ===
___ TestA.u ___
___ ERROR collecting t/test_a.py ___
___ t/test_a.py:u ___
--- Captured stdout call ---
E   assert 0
E     File "a.py", line 1
t/test_a.py:3: AssertionError
FAILED t/test_a.py::u - ValueError: bad
ERROR t - x
!!! Interrupted !!!
=== 1 failed, 1 passed, 1 skipped in 0.1s ===
2 passed in 0.1s
stateplane: 1 new, 0 fixed, 0 still open (session s, event 3)
ImportError while loading conftest '/testbed/conftest.py'.
FAIL: u (t.test_a.A.u)
ERROR: x (unittest.loader._FailedTest.x)
u (t.test_a.A) ... ok
Ran 2 tests in 0.1s
FAILED (failures=1, skipped=1)
OK
 tests finished: 1 passed, 1 failed, in 0.1 seconds
  File "/testbed/a.py", line 3, in f
ValueError: bad
a.c:1:2: error: no
    at f (a.js:3:1)
  ● adds
panic: no
Failed example:
Results (0.1s):
       1 passed
rm: cannot remove 'a.py': No such file or directory
[... 90 characters elided ...]
<returncode>1</returncode>
{"stdout": 1}
{'stdout': 'a\\x1', 'returncode': 01}
[{"type": "text", "text": 1}, 2]
<stdout>a</stdout><exit_code>1</exit_code>
exit code: 1
""".splitlines()
NAMES = "bash shell edit read apply_patch str_replace_editor update_plan run_tests move_file grep"
KEYS = """command commands cmd cwd path file_path content old_str new_str edits input diff type plan
    view_range offset limit title applies_to source destination action operation"""


def damaged(line, rng):
    at = rng.randrange(len(line) + 1)
    junk = rng.choice(["", " ", "\r", "\x1b[", "\0", "²", "::", "[", "9" * 5000])
    return rng.choice([line, line, line, line[:at], line[at:], line[:at] + junk + line[at:]])


def test_commands_and_outputs_made_of_real_pieces():
    rng, ledger, kinds = random.Random(0), Ledger(), set()
    for _ in range(3000):
        start = rng.choice(COMMAND_PARTS[:6] + [""] * 6)
        command = " ".join([start, *rng.choices(COMMAND_PARTS, k=rng.randrange(8))])
        lines = rng.choices(OUTPUT_LINES, k=rng.randrange(14))
        output = "\n".join(damaged(line, rng) for line in lines)
        with warnings.catch_warnings(record=True, action="always") as caught:
            reading = read("bash", {"command": command}, output, exit_code=rng.choice([None, 0, 1]))
        assert not caught, (command, output)
        assert len(reading.summary) <= 160 and "\n" not in reading.summary + reading.outcome
        for payload in interpret(reading, ledger, "default", [], None)[0]:
            kinds.add(payload.type)
            apply(ledger, Event.model_construct(number=ledger.event + 1, payload=payload))
    assert len(kinds) == 5


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=8) | st.sampled_from(["view", "a.py", " ", "["]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=8), st.text(max_size=30))
def test_arguments_of_any_shape(arguments, output):
    for name in [*NAMES.split(), "stateplane_record_decision", ""]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            reading = read(name, arguments, output)
        assert not caught
        assert all(edit.path for edit in reading.edits)
