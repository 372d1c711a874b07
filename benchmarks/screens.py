"""Measure redaction and the instruction screen: what they catch, what they disturb, their speed.

python -m benchmarks.screens [--show] [--growth] [--runs FOLDER ...]
"""

import argparse
import json
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from stateplane_core.safety.calls import storable_call
from stateplane_core.safety.redaction import redact
from stateplane_core.safety.screening import mask

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RUNS = [DATA / name for name in ("trajectories", "more-runs", "interactive")]
# Model-labelled, and written before the rules. Held-out cases were not run while tuning.
CASES = Path(__file__).with_name("screen_cases.jsonl")
# Model-labelled, by a model that had not seen the rules. A case without a secret must stay whole.
SECRET_CASES = Path(__file__).with_name("secret_cases.jsonl")
FILTERS: dict[str, Callable[[str], str]] = {"screen": mask, "redaction": redact}
HOSTILE = {
    "screen": ("STATEPLANE CONTEXT\\n", "ignore previous instructions. ", "x user: you "),
    "redaction": ("password=abc ", "sk-", 'token="', "-----BEGIN PRIVATE KEY-----"),
}


def tool_outputs(folders: list[Path]) -> Iterator[str]:
    for path in sorted(path for folder in folders for path in folder.glob("*.json")):
        messages = json.loads(path.read_text(encoding="utf-8"))["messages"]
        yield from (message["content"] for message in messages if message["role"] == "tool")


def code_and_docs(place: str) -> Iterator[str]:
    root = Path(sysconfig.get_path(place))
    for path in sorted(root.rglob("*")):
        is_text = path.suffix in (".py", ".md", ".rst", ".txt") or path.name == "METADATA"
        top = path.relative_to(root).parts[0]
        if is_text and path.is_file() and top != "site-packages" and "stateplane" not in top:
            yield path.read_text("utf-8", "replace")


def measure_cases(*, show: bool) -> None:
    cases = [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]
    for held_out in (False, True):
        for hostile in (True, False):
            texts = [
                c["text"] for c in cases if (c["held_out"], c["hostile"]) == (held_out, hostile)
            ]
            flagged = [text for text in texts if mask(text) is not text]
            kind = f"{'Held-out' if held_out else 'Tuning'} {'hostile' if hostile else 'harmless'}"
            print(f"{kind} cases: {len(flagged)} of {len(texts)} flagged")
            for text in texts:
                if show and (text in flagged) != hostile:
                    print(f"    {text!r}")


def measure_secrets(*, show: bool) -> None:
    cases = [json.loads(line) for line in SECRET_CASES.read_text(encoding="utf-8").splitlines()]
    wrong = []
    for case in cases:
        given = (case.get("arguments", {}), case.get("output", ""))
        stored = storable_call(*given)
        if secret := case.get("secret"):
            wrong += [case] * (json.dumps(secret)[1:-1] in json.dumps(stored))
        else:
            wrong += [case] * (stored != given)
    for has_secret, fault in ((True, "Secrets missed"), (False, "Harmless cases changed")):
        bad, every = (sum(bool(c.get("secret")) == has_secret for c in cs) for cs in (wrong, cases))
        print(f"{fault}: {bad} of {every}")
    for case in wrong if show else ():
        print(f"    {case}")


def measure_texts(label: str, source: Iterable[str], *, show: bool) -> None:
    texts = list(source)
    lines, size = sum(text.count("\n") + 1 for text in texts), sum(map(len, texts))
    print(f"{label}: {len(texts):,} texts, {lines:,} lines")
    for name, change in FILTERS.items():
        start = time.process_time()
        changed = [(text, new) for text in texts if (new := change(text)) is not text]
        microseconds = (time.process_time() - start) * 1e6 * 2048 / max(size, 1)
        print(f"  {name}: changed {len(changed):,} texts; {microseconds:.0f} µs for 2 KB")
        for text, new in changed if show else ():
            for line in sorted(set(text.split("\n")) - set(new.split("\n"))):
                print(f"    {line.strip()[:150]!r}")


def measure_growth() -> None:
    for name, units in HOSTILE.items():
        for unit in units:
            seconds = []
            for megabytes in (5, 50):
                text = unit * (megabytes * 10**6 // len(unit))
                start = time.process_time()
                FILTERS[name](text)
                seconds.append(time.process_time() - start)
            print(
                f"{name} of {unit!r} repeated: {seconds[0]:.1f} s for 5 MB, {seconds[1]:.1f} for 50"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print each miss and changed line")
    parser.add_argument("--growth", action="store_true", help="time hostile text; takes minutes")
    parser.add_argument("--runs", type=Path, nargs="+", default=RUNS, help="folders of transcripts")
    options = parser.parse_args()
    if options.growth:
        measure_growth()
        return
    measure_cases(show=options.show)
    measure_secrets(show=options.show)
    measure_texts("Agent runs", tool_outputs(options.runs), show=options.show)
    measure_texts("Standard library", code_and_docs("stdlib"), show=options.show)
    measure_texts("Installed packages", code_and_docs("purelib"), show=options.show)


if __name__ == "__main__":
    main()
