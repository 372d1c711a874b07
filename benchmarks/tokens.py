"""Measure the token estimator against tiktoken, or fit its tables.

python -m benchmarks.tokens [--fit] [--runs FOLDER]
"""

import argparse
import base64
import gettext
import json
import random
import string
import sysconfig
import timeit
import uuid
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from stateplane_core.context import tokens

RUNS = Path(__file__).resolve().parents[2] / "shared" / "data" / "trajectories"
PACKAGES = Path(sysconfig.get_path("purelib"))
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
ENCODINGS = ("cl100k_base", "o200k_base")
# In the fit, a token too few weighs as much as this many too many.
COST_OF_SHORTFALL = 25
# Room for text that is unlike the samples.
MARGIN = 1.065
# Most tokens for one pair. A low cap spreads the cost, so that no single word decides a count.
CAP_FOR_KINDS, CAP_FOR_LETTERS = 1.5, 1.0


def message_texts(paths: Iterable[Path]) -> list[str]:
    texts = []
    for path in paths:
        for message in json.loads(path.read_text(encoding="utf-8"))["messages"]:
            texts.append(message["content"])
            texts += [call["function"]["arguments"] for call in message.get("tool_calls", ())]
    return list(dict.fromkeys(filter(None, texts)))


def excerpts(texts: list[str], count: int, lengths: tuple[int, ...]) -> list[str]:
    """Runs of whole lines, from texts that are drawn by their size."""
    rng = random.Random(0)
    found = []
    for text in rng.choices(texts, [len(text) for text in texts], k=count):
        lines = text.split("\n")
        start = rng.randrange(len(lines))
        found.append("\n".join(lines[start : start + rng.choice(lengths)])[:8000])
    return [text for text in found if text.strip()]


def file_texts(folder: Path, pattern: str) -> list[str]:
    return [path.read_text("utf-8", "replace") for path in sorted(folder.glob(pattern))]


def translations(languages: str) -> list[str]:
    """Django's messages in these languages, ten to a text."""
    texts = []
    for language in languages.split():
        for path in sorted(PACKAGES.glob(f"django/**/locale/{language}/LC_MESSAGES/django.mo")):
            with path.open("rb") as file:
                lines = list(gettext.GNUTranslations(file)._catalog.values())[1:]
            texts += ["\n".join(lines[at : at + 10]) for at in range(0, len(lines), 10)]
    return texts


def generated(seed: int) -> list[str]:
    """Hashes, base64, numbers, noise and white space."""
    rng = random.Random(seed)
    alphabets = (
        *(string.ascii_lowercase, string.ascii_uppercase, string.ascii_letters, string.digits),
        *(string.ascii_lowercase + string.digits, string.ascii_uppercase + string.digits),
        *("0123456789abcdef", "0123456789ABCDEF", string.punctuation, string.printable),
        *(" \t\n", " \n", "0123456789 ", "0123456789.,- ", string.ascii_lowercase + "    "),
        "".join(map(chr, range(128))),
    )
    texts = []
    for size, _ in product((64, 200, 1000), range(30)):
        texts += ["".join(rng.choices(alphabet, k=size)) for alphabet in alphabets]
        texts.append(base64.b64encode(rng.randbytes(size)).decode())
        texts.append(json.dumps([rng.uniform(-9, 9) for _ in range(size // 16)]))
        texts.append("\n".join(str(uuid.UUID(bytes=rng.randbytes(16))) for _ in range(size // 32)))
    return texts


def repeats() -> Iterator[str]:
    """Each pair of kinds on its own, so that a pair that the samples lack does not come free."""
    kinds = [*(group[0] for group in tokens.KINDS), "\0"]
    for first, second in product(kinds, repeat=2):
        if not (first + second).isalpha():
            yield (first + second) * 200
    for unit in ("\r\n", "=", "#", "*", "~", "^", *string.ascii_letters):
        yield unit * 400


def features(text: str) -> np.ndarray:
    data, _ = tokens.one_byte_each(text)
    tables = (tokens.pairs(data, tokens.grouping(g)) for g in (tokens.KINDS, tokens.LETTERS))
    return np.concatenate([np.bincount(list(pairs), minlength=256) for pairs in tables])


def fit(run_texts: list[str]) -> None:
    """The fewest tokens on real text, with few such texts and no noise counted too low."""
    from scipy import optimize, sparse

    real = [
        *excerpts(run_texts, 5000, (1, 2, 5, 15, 40)),
        *random.Random(0).sample(run_texts, 1200),
        *excerpts(file_texts(PACKAGES, "django/**/*.py"), 600, (5, 40)),
        *excerpts(file_texts(PACKAGES, "*.dist-info/METADATA"), 600, (5, 40)),
        *translations("de es nl"),
    ]
    noise, patterns = generated(0), list(repeats())
    texts = real + noise + patterns
    counts = np.array([features(text) for text in texts], dtype=float)
    truth = np.array([max(tokens.counter(name)(text) for name in ENCODINGS) for text in texts])
    fixed = np.array([tokens.one_byte_each(text)[1] for text in texts])
    margins = [MARGIN] * len(real) + [1.03] * len(noise) + [1] * len(patterns)
    needed = truth * margins - fixed / tokens.UNITS_PER_TOKEN
    # Errors count in proportion, but a very short text does not outweigh a page.
    weights = 1 / (truth[: len(real)] + 40)
    shortfalls = sparse.eye(len(texts), len(real))
    bounds = [(0, CAP_FOR_KINDS)] * 256 + [(0, CAP_FOR_LETTERS)] * 256 + [(0, None)] * len(real)
    # Two newlines stay within the one token that joining empty texts may add.
    bounds[0], bounds[511] = (0, 0.5), (0, 0)
    costs = optimize.linprog(
        np.concatenate([weights @ counts[: len(real)] + 1e-3, COST_OF_SHORTFALL * weights]),
        A_ub=-sparse.hstack([sparse.csr_matrix(counts), shortfalls]),
        b_ub=-needed,
        bounds=bounds,
    ).x[:512]
    units = bytes(np.ceil(costs * tokens.UNITS_PER_TOKEN - 0.25).astype(int).tolist())
    for start in range(0, 512, 16):
        print(units[start : start + 16].hex(" "), end="\n\n" if start == 240 else "\n")


def measure(fitted: list[str], held_out: list[str]) -> None:
    samples = {
        "Agent runs, fitted: messages": fitted,
        "Agent runs, held out: messages": held_out,
        "Agent runs, held out: single lines": excerpts(held_out, 3000, (1,)),
        "Standard library: 40 lines": excerpts(file_texts(STANDARD_LIBRARY, "*.py"), 1500, (40,)),
        "English prose: 40 lines": excerpts(
            file_texts(STANDARD_LIBRARY, "pydoc_data/topics.py"), 300, (40,)
        ),
        "Hashes, base64, digits, noise": generated(1),
        "French, Italian, Portuguese": translations("fr it pt"),
        "Finnish, Indonesian, Polish": translations("fi id pl"),
        "Russian, Greek, Arabic, Hindi": translations("ru el ar hi"),
        "Chinese, Japanese, Korean": translations("zh_Hans zh_Hant ja ko"),
    }
    print("| Text | Samples |" + "".join(f" `{n}`: total | Under | Worst |" for n in ENCODINGS))
    print("|---" * 8 + "|")
    for label, texts in samples.items():
        estimates = np.array([tokens.estimate(text) for text in texts])
        row = f"| {label} | {len(texts):,} |"
        for name in ENCODINGS:
            truth = np.array([tokens.counter(name)(text) for text in texts])
            row += f" {estimates.sum() / truth.sum() - 1:+.0%} | {np.mean(estimates < truth):.1%} |"
            row += f" {(estimates / truth).min() - 1:+.0%} |"
        print(row)
    text = "\n".join(text for text in held_out if text.isascii())[:2048]
    for name in ("estimate", *ENCODINGS):
        seconds = min(timeit.repeat(partial(tokens.counter(name), text), number=100, repeat=20))
        print(f"{name}: {seconds * 1e4:.0f} µs for 2 KB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true", help="print new tables")
    parser.add_argument("--runs", type=Path, default=RUNS, help="a folder of chat transcripts")
    options = parser.parse_args()
    paths = sorted(options.runs.glob("*.json"))
    if len(paths) < 2:
        parser.error(f"{options.runs} holds fewer than two transcripts. Pass --runs.")
    fitted = message_texts(paths[::2])
    if options.fit:
        fit(fitted)
    else:
        seen = set(fitted)
        measure(fitted, [text for text in message_texts(paths[1::2]) if text not in seen])


if __name__ == "__main__":
    main()
