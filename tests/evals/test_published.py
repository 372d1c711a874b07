"""The manual's tables against the checked-in reports."""

import re

import pytest

from tests.evals.commands import json_in
from tests.shared_data import REPOSITORY

REPORTS = REPOSITORY / "evals" / "state_value" / "reports"
README, MANUAL, SELECTOR = (
    (REPOSITORY / name).read_text(encoding="utf-8")
    for name in ("README.md", "docs/evals.md", "docs/selector.md")
)


def rows_under(header, page=MANUAL):
    return page.split(f"\n{header}")[1].split("\n\n")[0].splitlines()[2:]


def figures_in(row):
    return [cell.strip(" *") for cell in row.split("|")[2:-1]]


def report_of(name):
    return (REPOSITORY / "evals" / name / "report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("page", "header", "report"),
    [
        (MANUAL, "| Prompt | 300", "state_value/reports/publish"),
        (SELECTOR, "| Ranking | Forgot", "passages/reports"),
    ],
    ids=["episodes", "passages"],
)
def test_the_manuals_figures_are_the_reports(page, header, report):
    rows = rows_under(header, page)
    assert len(rows) > 4
    assert [row for row in rows if row not in report_of(report)] == []


def test_the_readmes_table_is_the_scorecards():
    usual, cheap = (
        [figures_in(row) for row in rows_under("| Prompt", part) if "full transcript" not in row]
        for part in report_of("scorecard/reports").split("## With cache reads")[1:]
    )
    expected = [[*a[:3], a[4], b[2], b[4]] for a, b in zip(usual, cheap, strict=True)]
    shown = list(map(figures_in, rows_under("| Prompt | Forgot", README)))
    assert shown[0] == expected[0] and sorted(shown) == sorted(expected)
    assert f"billed {usual[0][3]} at 0.1, and {cheap[0][3]} at 0.025" in " ".join(README.split())


def test_the_readmes_held_out_figures_are_the_rankers():
    usual, *_, cheap = map(figures_in, rows_under("| Ranking", report_of("passages/reports")))
    said = f"forgets {usual[0]}, loses {usual[1]} of code, and is billed {usual[2]}, or {cheap[2]}"
    assert said in " ".join(README.split())


@pytest.mark.parametrize(("report", "column"), [("publish", 2), ("real_traces", 3)])
def test_the_manuals_labels_are_the_reports(report, column):
    rows = [row.split("|") for row in rows_under("| Group | On episodes")]
    labels = {group: row[column].strip() for row in rows for group in re.findall(r"\w+", row[1])}
    assert labels == json_in(REPORTS / report / "state_value_summary.json")["labels"]


def test_the_selector_page_gives_the_held_out_figures():
    summary = json_in(REPOSITORY / "evals" / "selector" / "reports" / "summary.json")
    for version in ("v0", "v1"):
        assert f"| {version} | {summary['held_out'][version]['fidelity']:.3f} |" in SELECTOR
