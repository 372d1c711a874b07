import csv

import pytest

from evals import artifacts
from evals.intervals import Interval, Sample, interval
from evals.state_value import interventions
from evals.state_value.labels import Thresholds, label_for
from evals.state_value.run import main
from stateplane_core.context.policy import GROUPS
from tests.evals.commands import SMOKE, bytes_in, json_in, refusal, rows_in, run, scores_in


def test_the_lab_writes_every_artifact(smoke):
    assert {path.name for path in smoke.iterdir()} == {
        *("metadata.json", "report.md", "chart.svg", "state_value_summary.json", "failures.json"),
        *("group_value.json", "group_value.csv", "contexts", "telemetry.jsonl"),
        *("intervention_scores.json", "intervention_scores.csv"),
        *("training_rows.jsonl", "targets_v2.jsonl"),
    }
    with (smoke / "intervention_scores.csv").open() as file:
        in_csv = {row["name"]: float(row["fidelity"]) for row in csv.DictReader(file)}
    assert in_csv == {name: row["fidelity"] for name, row in scores_in(smoke).items()}
    assert json_in(smoke / "failures.json")["warnings"] == {}
    lead = (smoke / "report.md").read_text().split("\n## ")[1]
    assert lead.startswith("Findings")
    assert "(chart.svg)" in lead


def test_the_same_seed_gives_the_same_bytes(smoke, tmp_path):
    done = run("evals.state_value.run", *SMOKE, "--out", tmp_path, "--seed", 0, hash_seed=2)
    assert bytes_in(tmp_path) == bytes_in(smoke)
    assert "measuring episodes: 8 of 8" in done.stderr


def test_the_bounds_and_the_control_frame_the_scores(smoke):
    scores = scores_in(smoke)
    assert scores["full_transcript"]["recall"] == 1
    assert scores["no_context"]["fidelity"] == scores["none"]["fidelity"] == 0
    assert scores["wrong_episode@4000"]["fidelity"] < 0.1
    ladder = ("none", "minimal", "compact")
    assert [scores[n]["fidelity"] for n in ladder] == sorted(
        {scores[n]["fidelity"] for n in ladder}
    )


def test_the_report_says_at_each_budget_who_leads_and_why(smoke):
    compared = json_in(smoke / "state_value_summary.json")["comparisons"]
    findings = artifacts.findings_in((smoke / "report.md").read_text()).splitlines()
    assert {one["budget"] for one in compared} == {300, 1000, 4000}
    for one, finding in zip(compared, findings, strict=False):
        beats = one["lead"]["low"] > 0
        assert (" beats " in finding) == beats
        assert beats or all(kind in finding for kind in one["needs_behind"])


def test_every_group_is_ablated_and_one_that_nothing_exercises_is_unknown(smoke):
    labels = json_in(smoke / "state_value_summary.json")["labels"]
    assert set(labels) == set(GROUPS)
    assert {f"no_{group}" for group in GROUPS} <= scores_in(smoke).keys()
    assert labels["open_failures"] == labels["constraints"] == "helpful"
    exercised = {row["group"] for row in rows_in(smoke / "training_rows.jsonl")}
    assert "generic_facts" not in exercised
    assert {group for group in labels if labels[group] == "unknown"} == set(GROUPS) - exercised


def test_a_candidates_target_is_its_own_measured_effect(smoke):
    rows, targets = (rows_in(smoke / f"{name}.jsonl") for name in ("training_rows", "targets_v2"))
    effects = {}
    for row, target in zip(rows, targets, strict=True):
        effects.setdefault(row["group"], []).append(target["left_out"])
    assert min(effects["active_goals"]) > 0.1
    assert set(effects["safety_notes"]) == {0}


@pytest.mark.parametrize(
    ("effect", "token_share", "label"),
    [
        ((0.05, 0.01, 0.09), 0.5, "helpful"),
        ((-0.05, -0.09, -0.01), 0.0, "harmful"),
        ((0.05, -0.01, 0.09), 0.05, "too_expensive"),
        ((0.005, 0.001, 0.009), 0.2, "too_expensive"),
        ((0.005, 0.001, 0.009), 0.04, "neutral"),
    ],
)
def test_labels_follow_from_the_thresholds(effect, token_share, label):
    assert label_for(Interval(*effect), token_share, Thresholds(0.01, 0.05)) == label


def test_many_episodes_of_one_family_do_not_narrow_an_interval():
    values = [1.0] * 30 + [0.0] * 60
    related = interval([Sample(str(at // 30), value) for at, value in enumerate(values)], 0)
    apart = interval([Sample(str(at), value) for at, value in enumerate(values)], 0)
    assert related.mean == apart.mean
    assert related.low == 0 < 0.2 < apart.low


def test_chosen_interventions_bring_what_they_are_compared_with():
    names = interventions.chosen("no_resolved_failure_notes, minimal")
    assert names == ["compact", "minimal", "all_groups", "no_resolved_failure_notes"]


def test_a_second_run_replaces_its_own_files_and_no_others(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    metadata = {"command": "python -m evals.state_value.run"}
    artifacts.write(tmp_path, {"report.md": "old", "contexts/a.txt": "old"}, metadata)
    artifacts.write(tmp_path, {"report.md": "new"}, metadata)
    files = bytes_in(tmp_path)
    assert files.keys() == {"notes.txt", "report.md", "metadata.json"}
    assert files["report.md"] == b"new"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--suite", "nightly"], "invalid choice: 'nightly'"),
        (["--backend", "live"], "invalid choice: 'live'"),
        (["--interventions", "compact,no_cats"], "there is no intervention 'no_cats'"),
        (["--seed", "one"], "--seed: invalid int value"),
        (["--traces", "runs"], "Add --backend real_traces"),
        (["--backend", "real_traces"], "Pass --traces FOLDER"),
        (["--cache-read-price", "nan"], "expected a number above 0"),
        (["--out", f"{__file__}/report"], "is not a writable folder"),
    ],
)
def test_bad_arguments_get_one_line_and_write_nothing(capsys, tmp_path, arguments, cause):
    assert cause in refusal(main, capsys, "--out", tmp_path / "out", *arguments)
    assert not (tmp_path / "out").exists()
