"""A small Python project with tests, made up from a random seed."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

NOUNS = """
account address alert archive badge balance banner basket batch booking branch budget bundle
calendar carrier channel charge claim column comment contract coupon courier credit customer
deposit device discount district draft driver entry event export fare feed folder forecast gauge
grant holiday invoice journey label ledger lesson licence listing locker manifest member meter
notice offer order outlet pallet parcel payment permit pickup policy profile quota quote rating
receipt refund region rental report reward roster route sample schedule sensor shelf shipment
slot stock supplier survey tariff tenant ticket transfer vehicle vendor voucher wallet
""".split()  # noqa: SIM905
_VERBS = "build check clean compute convert derive format load merge pick scale".split()  # noqa: SIM905
_ADJECTIVES = "archived cached daily late local manual nested partial pending shared".split()  # noqa: SIM905
_MODULES = 7
_FUNCTIONS = 9
_TESTED = 3


class Shape(NamedTuple):
    """A kind of function. `{line}` in its body is right or wrong."""

    parameter: str
    body: str
    right: str
    wrong: str
    check: str


_SHAPES = (
    Shape(
        "amount",
        "{line}\n    return {a}_total",
        "{a}_total = amount * {k} + {n}",
        "{a}_total = amount * {k} - {n}",
        "{f}({m}) == {total}",
    ),
    Shape(
        "record",
        "{line}",
        'return record["{a}_{b}"]',
        'return record["{b}_{a}_id"]',
        '{f}({{"{a}_{b}": {n}}}) == {n}',
    ),
    Shape(
        "parts",
        "{line}\n    return {a}_key",
        '{a}_key = "/".join(parts)',
        '{a}_key = "-".join(parts)',
        '{f}(["{a}", "{n}"]) == "{a}/{n}"',
    ),
    Shape(
        "size",
        '{line}\n    if size > {a}_limit:\n        raise ValueError(f"{a} size {{size}} is over '
        'the limit of {{{a}_limit}}")\n    return size',
        "{a}_limit = {n} * 1000",
        "{a}_limit = {n} // 1000",
        "{f}({m}) == {m}",
    ),
    Shape(
        "text",
        "{line}",
        'return text.removeprefix("{a}:")',
        'return text.strip_{a}_{b}("{a}:")',
        '{f}("{a}:{n}") == "{n}"',
    ),
)


@dataclass(frozen=True)
class Function:
    name: str
    module: str
    path: str
    test_path: str
    source: str
    right: str
    wrong: str
    check: str


class Project:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self.package, *self.modules = rng.sample(NOUNS, _MODULES + 1)
        self.package += "kit"
        self.files = {
            "pytest.ini": "[pytest]\ntestpaths = tests\npythonpath = .\n",
            f"{self.package}/__init__.py": "",
        }
        # Those that have a test, in a random order.
        self.functions: list[Function] = []
        for module in self.modules:
            self._add_module(module)
            self.files[f"docs/{module}.md"] = self._document(module)
        self.files["logs/nightly.log"] = self.log(70)
        rng.shuffle(self.functions)

    def spoil(self, function: Function) -> None:
        self.files[function.path] = self.files[function.path].replace(
            function.right, function.wrong
        )

    def name(self) -> str:
        return "_".join(self._rng.sample(NOUNS, 2))

    def sentence(self) -> str:
        adjective, (a, b, c) = self._rng.choice(_ADJECTIVES), self._rng.sample(NOUNS, 3)
        return self._rng.choice(
            (
                f"Each {adjective} {a} belongs to one {b}, and is listed under its {c}.",
                f"The {a} is kept until the {adjective} {b} has been matched with a {c}.",
                f"A {b} without a {c} counts as {adjective} when the {a} is closed.",
            )
        )

    def log(self, lines: int) -> str:
        rng = self._rng
        return "".join(
            f"job {number:03} INFO {rng.choice(self.modules)}: {rng.choice(_VERBS)} "
            f"{rng.choice(NOUNS)} {rng.randrange(10_000)} ok\n"
            for number in range(lines)
        )

    def _document(self, module: str) -> str:
        paragraphs = ("\n".join(self.sentence() for _ in range(4)) for _ in range(6))
        return f"# {module.title()}\n\n" + "\n\n".join(paragraphs) + "\n"

    def _add_module(self, module: str) -> None:
        functions = list(self._functions(module))
        tested = self._rng.sample(functions, _TESTED)
        path, test_path = functions[0].path, functions[0].test_path
        sources = (function.source for function in functions)
        self.files[path] = "\n\n".join([f'"""{self.sentence()}"""\n', *sources])
        names = ", ".join(function.name for function in tested)
        tests = (f"def test_{f.name}():\n    assert {f.check}\n" for f in tested)
        imports = f"import pytest\n\nfrom {self.package}.{module} import {names}\n"
        self.files[test_path] = "\n\n".join([imports, *tests])
        self.functions += tested

    def _functions(self, module: str) -> Iterator[Function]:
        rng = self._rng
        for noun in rng.sample(NOUNS, _FUNCTIONS):
            shape, name = rng.choice(_SHAPES), f"{rng.choice(_VERBS)}_{module}_{noun}"
            k, m, n = rng.randint(2, 9), rng.randint(100, 999), rng.randint(1_000, 9_999)
            values = {"f": name, "a": noun, "b": module, "k": k, "m": m, "n": n, "total": m * k + n}
            right, wrong, check = (text.format(**values) for text in shape[2:])
            body = shape.body.format(line=right, **values)
            source = f'def {name}({shape.parameter}):\n    """{self.sentence()}"""\n    {body}\n'
            paths = f"{self.package}/{module}.py", f"tests/test_{module}.py"
            yield Function(name, module, *paths, source, right, wrong, check)
