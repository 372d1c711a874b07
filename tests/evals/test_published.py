"""The manual's tables against the checked-in reports."""

import re

import pytest

from tests.evals.commands import json_in
from tests.shared_data import REPOSITORY

REPORTS = REPOSITORY / "evals" / "state_value" / "reports"
MANUAL = (REPOSITORY / "docs" / "evals.md").read_text(encoding="utf-8")


def rows_under(header):
    return MANUAL.split(f"\n{header}")[1].split("\n\n")[0].splitlines()[2:]


@pytest.mark.parametrize(
    ("report", "header"), [("real_traces", "| Prompt | Sent"), ("publish", "| Prompt | 300")]
)
def test_the_manuals_figures_are_the_reports(report, header):
    text = (REPORTS / report / "report.md").read_text(encoding="utf-8")
    rows = rows_under(header)
    assert len(rows) > 5
    assert [row for row in rows if row not in text] == []


@pytest.mark.parametrize(("report", "column"), [("publish", 2), ("real_traces", 3)])
def test_the_manuals_labels_are_the_reports(report, column):
    rows = [row.split("|") for row in rows_under("| Group | On episodes")]
    labels = {group: row[column].strip() for row in rows for group in re.findall(r"\w+", row[1])}
    assert labels == json_in(REPORTS / report / "state_value_summary.json")["labels"]


def test_the_selector_page_gives_the_held_out_figures():
    page = (REPOSITORY / "docs" / "selector.md").read_text(encoding="utf-8")
    summary = json_in(REPOSITORY / "evals" / "selector" / "reports" / "summary.json")
    for version in ("v0", "v1"):
        assert f"| {version} | {summary['held_out'][version]['fidelity']:.3f} |" in page
