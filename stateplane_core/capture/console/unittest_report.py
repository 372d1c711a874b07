"""The output of unittest, and of Django's runner, with ids as pytest would give them."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable

from stateplane_core.capture.console.errors import fault_from, frame_files, traceback_in
from stateplane_core.capture.console.report import Fault, Report, Totals
from stateplane_core.capture.runs.ids import name_of
from stateplane_core.capture.wrappers import CUT

_END = re.compile(
    r"^Ran (\d{1,9}) tests? in [\d.]++s\n++(?:(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$)?", re.M
)
_TEST = r"(?P<name>[\w.]{1,300}+) \((?P<where>[\w.]{1,500}+)\)"
_FAILURE = re.compile(rf"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_TEST}", re.M)
_VERDICT = re.compile(
    rf"^{_TEST}(?:\n(?![\w.]++ \([\w.]++\)).{{0,500}}?)?"
    r" \.\.\. (?P<word>ok$|skipped|expected fail|FAIL$|ERROR$)",
    re.M,
)
_LETTERS = re.compile(r"^[.FEsxu]++$", re.M)
_LOAD_FAILURES = ("unittest.loader._FailedTest", "unittest.loader.ModuleImportFailure")
_MOST_RUNS = 200


class Modules:
    """Finds the file of a module that the runner names."""

    def __init__(self, base: str, main: str | None, is_ours: Callable[[str], bool]) -> None:
        self._base, self._main, self._is_ours = base, main, is_ours

    def file_of(self, module: str, frames: list[str]) -> str:
        if module == "__main__":
            return self._main or next(iter(frames), "__main__.py")
        path = module.replace(".", "/")
        endings = (f"/{path}.py", f"/{path}/__init__.py")
        ours = (file for file in frames if file.endswith(endings) and self._is_ours(file))
        return next(ours, posixpath.join(self._base, f"{path}.py"))


def split_unittest_runs(output: str) -> list[str]:
    ends = [end.end() for end in _END.finditer(output)]
    texts = [output[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    rest = output[ends[-1] if ends else 0 :]
    return [*texts[-_MOST_RUNS:], *([rest] if _FAILURE.search(rest) or _fails_in(rest) else [])]


def _fails_in(text: str) -> bool:
    return any(verdict["word"].isupper() for verdict in _VERDICT.finditer(text))


def read_unittest(text: str, modules: Modules) -> Report:
    report = Report("unittest", shows_end=True)
    headings = list(_FAILURE.finditer(text))
    for heading, following in zip(headings, [*headings[1:], None], strict=False):
        body = text[heading.end() : following.start() if following else len(text)]
        body = body[: cut.start()] if (cut := CUT.search(body)) else body
        _add_failure(report, heading, body, modules)
    if (end := _END.search(text)) and end[2]:
        counts = re.findall(r"([a-z][a-z ]{0,30})=(\d{1,9})", (end[3] or "")[:200])
        count = Counter({word: int(number) for word, number in counts})
        failed = count["failures"] + count["errors"] + count["unexpected successes"]
        skipped = count["skipped"] + count["expected failures"]
        # A test counts once for each failing subtest, and a failing setUpClass is no test.
        tests = sum(test.count("::") != 1 for test in report.failures)
        report.names_all_failures = len(headings) >= failed
        unpassed = skipped + (tests if report.failures and len(headings) >= failed else failed)
        report.totals = Totals(max(int(end[1]) - unpassed, 0), failed, skipped)
        report.summary = " ".join(end[0].split())
        letters = "".join(_LETTERS.findall(text, 0, headings[0].start() if headings else len(text)))
        # Django's processes finish in any order.
        if len(letters) == int(end[1]) and "Cloning test database" not in text:
            report.letters = {"": letters}
    explained = set(map(name_of, report.failures))
    for verdict in _VERDICT.finditer(text):
        test_id = _test_id(verdict["name"], verdict["where"], [], modules)
        if not verdict["word"].isupper():
            (report.passed if verdict["word"] == "ok" else report.skipped).add(test_id)
        elif not (
            report.names_all_failures
            or name_of(test_id) in explained
            or verdict["where"].startswith(_LOAD_FAILURES)
        ):
            # Its traceback was cut off.
            report.failures.setdefault(test_id, Fault())
            report.guessed.add(test_id)
    report.passed -= report.failures.keys()
    return report


def _add_failure(report: Report, heading: re.Match[str], body: str, modules: Modules) -> None:
    name, where, frames = heading["name"], heading["where"], frame_files(body)
    fault = traceback_in(body) or Fault()
    if heading[0].startswith("UNEXPECTED"):
        fault = fault_from("Unexpected success")
    if where.startswith(_LOAD_FAILURES):
        module = re.search(r"Failed to import test module: ([\w.]++)", body)
        parts = (module[1] if module else name).replace(".", "/")
        files = [
            file for file in frames if file.endswith((f"/{parts}.py", f"/{parts}/__init__.py"))
        ]
        if not files:
            # The label names nothing, which is the command's fault and no test's.
            report.stopped = True
            return
        test_id = modules.file_of(parts.replace("/", "."), files)
    else:
        test_id = _test_id(name, where, frames, modules)
    report.failures.setdefault(test_id, fault)
    report.guessed.add(test_id)


def _test_id(name: str, where: str, frames: list[str], modules: Modules) -> str:
    if name in ("setUpModule", "tearDownModule"):
        return modules.file_of(where, frames)
    # Python 3.11 and later repeat the method's name.
    module, _, case = where.removesuffix(f".{name}").rpartition(".")
    test_id = f"{modules.file_of(module or case, frames)}::{case}"
    return test_id if name in ("setUpClass", "tearDownClass") else f"{test_id}::{name}"
