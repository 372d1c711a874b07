"""A quick guess at what a shell command does, to tell when the spool must be folded.

A wrong guess costs time, or the order of an edit and a run, and never an event.
"""

from stateplane_core.base.spool import CHECKS, EDITS, READS, RUNS

# ruff: noqa: SIM905
_READERS = """cat head tail less ls tree pwd cd pushd popd echo printf grep egrep rg wc sort uniq
    cut tr nl diff stat file du which date true sleep jq source export""".split()
_GIT_READERS = "status diff log show blame grep ls-files rev-parse".split()
_EDITORS = "mv cp rm mkdir touch tee patch apply_patch git sed find".split()
_CHECKERS = """pytest py.test unittest test tox nox jest vitest mocha rspec phpunit ctest nextest
    make just check lint typecheck mypy pyright tsc eslint clippy vet""".split()
_CHECKER_STARTS = ("test:", "test.", "runtest", "run_test", "run-test")
_WRITING_OPTIONS = ("-i", "-Ei", "--in-place", "-exec", "-delete")
_HARMLESS_REDIRECTS = ("2>&1", ">&2", ">/dev/null", "> /dev/null")
_BREAKS = str.maketrans({**dict.fromkeys(";&|()`", "\n"), "'": " ", '"': " "})


def steps_in(command: str) -> list[list[str]]:
    """Each simple command's words, with no folders. Quotes are not heeded."""
    for redirect in _HARMLESS_REDIRECTS:
        command = command.replace(redirect, " ")
    lines = command.translate(_BREAKS).split("\n")
    return [
        [word if ">" in word else word.rpartition("/")[2] for word in words]
        for words in map(str.split, lines)
        if words
    ]


def effects_of(steps: list[list[str]]) -> set[str]:
    effects = set(map(_effect, steps))
    if any(">" in word for words in steps for word in words):
        effects.add(EDITS)
    return effects


def _effect(words: list[str]) -> str:
    program, *arguments = words
    if program in _READERS or (program == "git" and set(arguments[:2]) & set(_GIT_READERS)):
        return READS
    if program in ("sed", "find") and not any(a.startswith(_WRITING_OPTIONS) for a in arguments):
        return READS
    if program in _EDITORS:
        return EDITS
    is_check = any(word in _CHECKERS or word.startswith(_CHECKER_STARTS) for word in words[:8])
    return CHECKS if is_check else RUNS
