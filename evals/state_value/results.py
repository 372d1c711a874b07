"""What a backend hands back, and the files that are made of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from evals.artifacts import Row, as_csv, as_json, as_json_lines
from evals.state_value.labels import GroupValue

CHART = "chart.svg"
FORMATS = ("json", "markdown", "csv")


@dataclass
class Results:
    metadata: Row
    summary: Row
    groups: Sequence[GroupValue]
    scores: Sequence[Row]
    telemetry: Sequence[Row]
    failures: Row
    report: str
    chart: str
    # Sample contexts and exports, by file name.
    extras: dict[str, str] = field(default_factory=dict)

    def files(self, formats: Collection[str]) -> dict[str, str]:
        groups = [value.row() for value in self.groups]
        by_format = {
            "json": {
                "state_value_summary.json": as_json(self.summary),
                "group_value.json": as_json(groups),
                "intervention_scores.json": as_json(self.scores),
            },
            "markdown": {"report.md": self.report, CHART: self.chart},
            "csv": {
                "group_value.csv": as_csv(groups),
                "intervention_scores.csv": as_csv(self.scores),
            },
        }
        return {
            "telemetry.jsonl": as_json_lines(self.telemetry),
            "failures.json": as_json(self.failures),
            **{name: text for form in formats for name, text in by_format[form].items()},
            **self.extras,
        }
